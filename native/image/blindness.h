#pragma once

#include <optional>

#include "image/fingerprint.h"

// Detects a covered or frozen camera from successive samples. TypeScript decides how long that must last to be
// reported.
namespace steadyframe {

class FeatureDetector {
 public:
  // Whether this sample shows more than noise, even shading and a few lines of text. A dark scene that is lost in the
  // noise of each frame still shows in the mean of several.
  bool detect(const BrightnessGrid& sample);

 private:
  // The mean of the samples since the last one with features. One half averages the even samples, and the other the
  // odd.
  BrightnessGrid mean_{};
  int64_t count_ = 0;
};

// Between key frames an encoder repeats the pixels of a static scene. Only a key frame has fresh sensor noise.
class ChangeDetector {
 public:
  // Returns whether a key frame differs in any pixel from the last key frame, or another frame differs clearly from it.
  bool detect(const BrightnessGrid& sample, std::optional<uint64_t> keyFrameHash);

 private:
  BrightnessGrid keyFrame_{};
  std::optional<uint64_t> hash_;
};

}  // namespace steadyframe

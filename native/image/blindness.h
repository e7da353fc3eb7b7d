#pragma once

#include <optional>

#include "image/fingerprint.h"

// What successive samples of one camera show. How long that must last before it counts is decided in TypeScript.
namespace steadyframe {

class FeatureWatch {
 public:
  // Whether this sample shows more than noise, even shading and a few lines of text. A dark scene that is lost in the
  // noise of each frame still shows in the mean of several.
  bool seesFeatures(const BrightnessGrid& sample);

 private:
  // Of the samples since the last with features. The halves are the means of the even and of the odd samples.
  BrightnessGrid mean_{};
  int64_t count_ = 0;
};

// Between key frames an encoder repeats the pixels of any still scene. Only a key frame shows the sensor's noise anew.
class ChangeWatch {
 public:
  // Whether a key frame differs in any pixel from the last one, or another frame differs from that plainly.
  bool seesChange(const BrightnessGrid& sample, std::optional<uint64_t> keyFrameHash);

 private:
  BrightnessGrid keyFrame_{};
  std::optional<uint64_t> hash_;
};

}  // namespace steadyframe

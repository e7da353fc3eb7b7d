#pragma once

#include "base/tensor.h"
#include "image/frame.h"

namespace steadyframe {

enum class Fit {
  kTopLeft,  // The scaled size is truncated.
  kCentre,   // The scaled size is rounded; an odd pixel of padding goes right or below.
  kStretch,
};

// The format of a network's image input. Each value is (pixel * pixelScale - mean) / deviation.
struct InputSpec {
  Size size;
  Precision precision = Precision::kFloat32;
  Fit fit = Fit::kCentre;
  bool bgr = false;
  float pixelScale = 1;
  float padValue = 0;
  bool interleaved = false;  // NHWC, and not NCHW.
  float mean[3] = {0, 0, 0};
  float deviation[3] = {1, 1, 1};

  size_t bytes() const { return 3 * bytesOf(precision) * size.width * size.height; }
};

// The position of the upright image in the network's input. Resizing and mapping boxes back use the same integers, so
// boxes cannot shift.
struct Letterbox {
  Size image;
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  float imageX(float inputX) const;
  float imageY(float inputY) const;
};

Letterbox letterbox(Size image, const InputSpec& input);

}  // namespace steadyframe

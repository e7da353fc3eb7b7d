#include "image/letterbox.h"

#include <algorithm>

namespace steadyframe {
namespace {

float toImage(float coordinate, int start, int length, int imageLength) {
  return std::clamp((coordinate - start) * imageLength / length, 0.0f, static_cast<float>(imageLength));
}

}  // namespace

float Letterbox::imageX(float inputX) const {
  return toImage(inputX, left, width, image.width);
}
float Letterbox::imageY(float inputY) const {
  return toImage(inputY, top, height, image.height);
}

Letterbox letterbox(Size image, const InputSpec& input) {
  const bool centred = input.fit == Fit::kCentre;
  const auto scaled = [centred](int side, int to, int from) {
    return std::max(1, (side * to + (centred ? from / 2 : 0)) / from);
  };
  Letterbox box{image, 0, 0, input.size.width, input.size.height};
  if (input.fit == Fit::kStretch) return box;
  if (image.width * input.size.height >= image.height * input.size.width) {
    box.height = scaled(image.height, input.size.width, image.width);
  } else {
    box.width = scaled(image.width, input.size.height, image.height);
  }
  if (centred) {
    box.left = (input.size.width - box.width) / 2;
    box.top = (input.size.height - box.height) / 2;
  }
  return box;
}

}  // namespace steadyframe

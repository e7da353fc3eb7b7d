#include "image/letterbox.h"

#include <algorithm>

namespace steadyframe {
namespace {

float toPicture(float coordinate, int start, int length, int pictureLength) {
  return std::clamp((coordinate - start) * pictureLength / length, 0.0f, static_cast<float>(pictureLength));
}

}  // namespace

float Letterbox::pictureX(float inputX) const {
  return toPicture(inputX, left, width, picture.width);
}
float Letterbox::pictureY(float inputY) const {
  return toPicture(inputY, top, height, picture.height);
}

Letterbox letterbox(Size picture, const InputSpec& input) {
  const bool centred = input.fit == Fit::kCentre;
  const auto scaled = [centred](int side, int to, int from) {
    return std::max(1, (side * to + (centred ? from / 2 : 0)) / from);
  };
  Letterbox box{picture, 0, 0, input.size.width, input.size.height};
  if (input.fit == Fit::kStretch) return box;
  if (picture.width * input.size.height >= picture.height * input.size.width) {
    box.height = scaled(picture.height, input.size.width, picture.width);
  } else {
    box.width = scaled(picture.width, input.size.height, picture.height);
  }
  if (centred) {
    box.left = (input.size.width - box.width) / 2;
    box.top = (input.size.height - box.height) / 2;
  }
  return box;
}

}  // namespace steadyframe

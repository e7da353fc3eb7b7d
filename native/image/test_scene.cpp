#include "image/test_scene.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace steadyframe {
namespace {

struct Shape {
  uint8_t y, u, v;
  double lane;  // The centre's height, as a fraction of the image's.
  double roundTripSeconds;
  double (*halfWidth)(double fromCentre);  // Both in units of the radius.
};

constexpr uint8_t kGrey = 64;
constexpr uint8_t kNoChroma = 128;

const Shape kShapes[] = {
    {83, 109, 211, 0.2, 8, [](double) { return 1.0; }},
    {145, 74, 65, 0.5, 12, [](double fromCentre) { return std::sqrt(1 - fromCentre * fromCentre); }},
    {74, 207, 115, 0.8, 18, [](double fromCentre) { return 1 - std::abs(fromCentre); }},
};

}  // namespace

void paintTestScene(Size size, double seconds, uint8_t* nv12) {
  const PlaneExtent chroma = extentOf(PixelFormat::kNv12, size, 1);
  uint8_t* const uv = nv12 + static_cast<size_t>(size.width) * size.height;
  memset(nv12, kGrey, uv - nv12);
  memset(uv, kNoChroma, static_cast<size_t>(chroma.rowBytes) * chroma.rows);

  const double radius = 0.1 * std::min(size.width, size.height);
  for (const Shape& shape : kShapes) {
    const double outAndBack = 1 - std::abs(1 - 2 * std::fmod(seconds / shape.roundTripSeconds, 1.0));
    const double centreX = size.width * (0.15 + 0.7 * outAndBack);
    for (int y = 0; y < size.height; ++y) {
      const double fromCentre = (y + 0.5 - shape.lane * size.height) / radius;
      if (std::abs(fromCentre) >= 1) continue;
      const double reach = radius * shape.halfWidth(fromCentre);
      for (long x = std::lround(centreX - reach); x < std::lround(centreX + reach); ++x) {
        nv12[y * size.width + x] = shape.y;
        uint8_t* const sample = uv + y / 2 * chroma.rowBytes + x / 2 * 2;
        sample[0] = shape.u;
        sample[1] = shape.v;
      }
    }
  }
}

}  // namespace steadyframe

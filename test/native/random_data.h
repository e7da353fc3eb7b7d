#pragma once

#include <vector>

#include "boxes/decode.h"
#include "check.h"
#include "image/letterbox.h"

namespace steadyframe {

constexpr PixelFormat kAllFormats[] = {PixelFormat::kNv12, PixelFormat::kI420, PixelFormat::kYuy2, PixelFormat::kRgba,
                                       PixelFormat::kBgr};

// Noise, with padded rows. Each plane ends with its last pixel, so a sanitizer sees any read past it.
struct RandomFrame : FrameView {
  RandomFrame(check::Random& random, PixelFormat pixelFormat, Size storedSize) {
    format = pixelFormat;
    size = storedSize;
    colour = random.flip() ? Colour{0.299f, 0.114f, random.flip()} : Colour{0.2126f, 0.0722f, random.flip()};
    orientation = {random.flip(), random.flip(), random.flip()};
    for (int plane = 0; plane < layoutOf(format).planeCount; ++plane) {
      const PlaneExtent extent = extentOf(format, size, plane);
      const int stride = extent.rowBytes + random.between(0, 37);
      memory[plane].resize(static_cast<size_t>(stride) * (extent.rows - 1) + extent.rowBytes);
      for (uint8_t& byte : memory[plane]) byte = static_cast<uint8_t>(random.between(0, 255));
      planes[plane] = {memory[plane].data(), stride};
    }
  }
  RandomFrame(const RandomFrame&) = delete;

  std::vector<uint8_t> memory[kMaxPlanes];
};

inline InputSpec randomInput(check::Random& random, Size size) {
  return {size,
          random.flip() ? Precision::kFloat16 : Precision::kFloat32,
          random.flip() ? Fit::kCentre : Fit::kTopLeft,
          random.flip(),
          random.flip() ? 1.0f : 1.0f / 255,
          114};
}

inline std::vector<float> asFloats(Precision precision, std::vector<uint8_t> bytes) {
  std::vector<float> values(bytes.size() / bytesOf(precision));
  withElements(precision, bytes.data(), [&](const auto* elements) {
    for (size_t index = 0; index < values.size(); ++index) values[index] = toFloat(elements[index]);
  });
  return values;
}

// Every value lies between 0 and 1, and few are high.
inline std::vector<uint8_t> randomOutput(check::Random& random, const OutputSpec& spec) {
  std::vector<uint8_t> bytes(spec.bytes());
  withElements(spec.precision, bytes.data(), [&](auto* values) {
    for (size_t index = 0; index < bytes.size() / sizeof *values; ++index) {
      store(values[index], static_cast<float>(std::pow(random.real(0.3, 1), 6)));
    }
  });
  return bytes;
}

}  // namespace steadyframe

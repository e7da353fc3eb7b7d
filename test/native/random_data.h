#pragma once

#include <vector>

#include "check.h"
#include "image/sampling.h"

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
  InputSpec input{size,
                  static_cast<Precision>(random.between(0, 2)),
                  static_cast<Fit>(random.between(0, 2)),
                  random.flip(),
                  1,
                  114,
                  random.flip()};
  if (input.precision == Precision::kUint8 || random.between(0, 2) == 0) return input;
  input.pixelScale = 1.0f / 255;
  if (random.flip()) return input;
  for (int plane = 0; plane < 3; ++plane) {
    input.mean[plane] = static_cast<float>(random.real(0.4, 0.5));
    input.deviation[plane] = static_cast<float>(random.real(0.2, 0.5));
  }
  return input;
}

// In pixel values: one step of the input's type, or the rounding that a fused multiply-add spares.
inline float roundingOf(const InputSpec& input) {
  if (input.precision == Precision::kUint8) return 1;
  return input.precision == Precision::kFloat16 ? 0.16f : 1e-3f;
}

// Takes a network's input back to three planes of 0 to 255.
inline std::vector<float> asPixels(const InputSpec& input, std::vector<uint8_t> bytes) {
  const size_t area = static_cast<size_t>(input.size.width) * input.size.height;
  std::vector<float> pixels(3 * area);
  withPixels(input.precision, bytes.data(), [&](const auto* elements) {
    for (size_t index = 0; index < pixels.size(); ++index) {
      const size_t plane = index / area;
      const float value = toFloat(elements[input.interleaved ? index % area * 3 + plane : index]);
      pixels[index] = (value * input.deviation[plane] + input.mean[plane]) / input.pixelScale;
    }
  });
  return pixels;
}

}  // namespace steadyframe

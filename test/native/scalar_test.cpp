#include "image/preprocessor.h"
#include "random_data.h"

// This file is compiled without vectorisation, to compare NEON or AVX2 with the same arithmetic in scalar code.
using namespace steadyframe;

namespace {

int sample(const FrameView& frame, const Channel& channel, Tap column, Tap row) {
  const Plane& plane = frame.planes[channel.plane];
  const auto at = [&](int x, int y) {
    return plane
        .data[(y >> rowShiftOf(channel.plane)) * plane.stride + (x >> channel.xShift) * channel.step + channel.offset];
  };
  const auto down = [&](int x) { return blend(at(x, row.first), at(x, row.second), row.weight); };
  return blend(down(column.first), down(column.second), column.weight);
}

float valueAt(const FrameView& frame, const Sampling& plan, int plane, int across, int down) {
  if (across < 0 || across >= plan.box.width || down < 0 || down >= plan.box.height) return plan.padding[plane];
  if (plan.transposed) std::swap(across, down);
  const auto channel = [&](int index) {
    return sample(frame, plan.channels[index], tapAt(plan.columns, across), tapAt(plan.rows, down));
  };
  return mixColour(plan.mixes[plane], channel(0), channel(1), channel(2));
}

std::vector<uint8_t> pixelByPixel(const FrameView& frame, const InputSpec& input) {
  const Sampling plan = planSampling(frame, input);
  std::vector<uint8_t> bytes(input.bytes());
  withPixels(input.precision, bytes.data(), [&](auto* tensor) {
    for (int plane = 0; plane < 3; ++plane) {
      for (int y = 0; y < input.size.height; ++y) {
        for (int x = 0; x < input.size.width; ++x)
          store(tensor[plan.indexOf(plane, x, y)], valueAt(frame, plan, plane, x - plan.box.left, y - plan.box.top));
      }
    }
  });
  return bytes;
}

}  // namespace

TEST("vectorised pre-processing agrees with scalar code, at widths that leave every remainder") {
  check::Random random(1);
  for (int width = 1; width <= 96; ++width) {
    for (const PixelFormat format : kAllFormats) {
      const InputSpec input = randomInput(random, {width, random.between(1, 40)});
      const RandomFrame frame(random, format, {random.between(1, 200), random.between(1, 60)});
      std::vector<uint8_t> tensor(input.bytes());
      Preprocessor(input, tensor.data()).run(frame);
      const std::vector<float> vectorised = asPixels(input, tensor),
                               scalar = asPixels(input, pixelByPixel(frame, input));
      for (size_t index = 0; index < scalar.size(); ++index)
        CHECK_NEAR(vectorised[index], scalar[index], roundingOf(input));
    }
  }
}

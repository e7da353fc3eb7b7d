#include "image/sampling.h"

#include <array>
#include <utility>

namespace steadyframe {
namespace {

using RgbMixes = std::array<ColourMix, 3>;

RgbMixes yuvToRgb(const Colour& colour) {
  const float luma = colour.fullRange ? 1.0f : 255.0f / 219;
  const float chroma = colour.fullRange ? 1.0f : 255.0f / 224;
  const float black = colour.fullRange ? 0.0f : 16.0f;
  const float redFromV = 2 * (1 - colour.kr) * chroma;
  const float blueFromU = 2 * (1 - colour.kb) * chroma;
  const float kg = 1 - colour.kr - colour.kb;
  const auto mix = [&](float fromU, float fromV) {
    return ColourMix{{luma, fromU, fromV}, -luma * black - 128 * (fromU + fromV), 0, 255};
  };
  return {mix(0, redFromV), mix(-blueFromU * colour.kb / kg, -redFromV * colour.kr / kg), mix(blueFromU, 0)};
}

constexpr RgbMixes kAlreadyRgb{{{{1, 0, 0}, 0, 0, 255}, {{0, 1, 0}, 0, 0, 255}, {{0, 0, 1}, 0, 0, 255}}};

}  // namespace

Sampling planSampling(const FrameView& frame, const InputSpec& input) {
  const Orientation& orientation = frame.orientation;
  Sampling plan{};
  plan.input = input.size;
  plan.box = letterbox(frame.uprightSize(), input);
  plan.transposed = orientation.transposed;
  plan.columns = {frame.size.width, plan.transposed ? plan.box.height : plan.box.width, orientation.flipX};
  plan.rows = {frame.size.height, plan.transposed ? plan.box.width : plan.box.height, orientation.flipY};
  plan.planeStep = input.interleaved ? 1 : input.size.width * input.size.height;
  plan.pixelStep = input.interleaved ? 3 : 1;

  const FormatLayout layout = layoutOf(frame.format);
  RgbMixes mixes = layout.yuv ? yuvToRgb(frame.colour) : kAlreadyRgb;
  if (input.bgr) std::swap(mixes[0], mixes[2]);
  for (int index = 0; index < 3; ++index) {
    plan.channels[index] = layout.channels[index];
    // The network's own scale is folded into the mix, so it costs nothing for each pixel.
    const float scale = input.pixelScale / input.deviation[index];
    const float offset = -input.mean[index] / input.deviation[index];
    ColourMix& mix = plan.mixes[index] = mixes[index];
    for (float& gain : mix.gains) gain *= scale / (kWeightOne * kWeightOne);
    for (float* level : {&mix.bias, &mix.lowest, &mix.highest}) *level = *level * scale + offset;
    plan.padding[index] = input.padValue * scale + offset;
  }
  return plan;
}

}  // namespace steadyframe

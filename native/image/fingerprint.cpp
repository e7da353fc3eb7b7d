#include "image/fingerprint.h"

#include <algorithm>
#include <functional>
#include <string_view>

namespace steadyframe {
namespace {

// Enough to average noise away. The rest of a large frame is not read.
constexpr int kMaxRowsPerHalf = 6;

// The pixels from the start of this cell to the start of the next, and at least one.
std::pair<int, int> spanOf(int cell, int cells, int pixels) {
  const int first = cell * pixels / cells;
  return {first, std::max(first + 1, (cell + 1) * pixels / cells)};
}

void addRow(const FrameView& frame, const Channel& channel, int y, float weight, float* cells) {
  const Plane& plane = frame.planes[channel.plane];
  const uint8_t* const samples = plane.data + y * plane.stride + channel.offset;
  for (int column = 0; column < BrightnessGrid::kColumns; ++column) {
    const auto [first, end] = spanOf(column, BrightnessGrid::kColumns, frame.size.width);
    uint32_t sum = 0;
    for (int x = first; x < end; ++x) sum += samples[x * channel.step];
    cells[column] += weight * sum / (end - first);
  }
}

}  // namespace

BrightnessGrid brightnessGridOf(const FrameView& frame) {
  requireOnCpu(frame);
  const FormatLayout layout = layoutOf(frame.format);
  const Colour bt709;
  const float weights[] = {layout.yuv ? 1 : bt709.kr, 1 - bt709.kr - bt709.kb, bt709.kb};

  BrightnessGrid grid{};
  for (int row = 0; row < BrightnessGrid::kRows; ++row) {
    const auto [first, end] = spanOf(row, BrightnessGrid::kRows, frame.size.height);
    const int pairs = std::clamp((end - first) / 2, 1, kMaxRowsPerHalf);
    for (int line = 0; line < 2 * pairs; ++line) {
      const int y = first + line * (end - first) / (2 * pairs);
      float* const cells = &grid.halves[line % 2][row * BrightnessGrid::kColumns];
      for (int channel = 0; channel < (layout.yuv ? 1 : 3); ++channel) {
        addRow(frame, layout.channels[channel], y, weights[channel] / pairs, cells);
      }
    }
  }
  return grid;
}

uint64_t hashOf(const FrameView& frame) {
  requireOnCpu(frame);
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  uint64_t hash = 0;
  for (int index = 0; index < layoutOf(frame.format).planeCount; ++index) {
    const Plane& plane = frame.planes[index];
    const PlaneExtent extent = extentOf(frame.format, frame.size, index);
    for (int row = 0; row < extent.rows; ++row) {
      const std::string_view bytes(reinterpret_cast<const char*>(plane.data + row * plane.stride), extent.rowBytes);
      hash = hash * kOddMultiplier + std::hash<std::string_view>()(bytes);
    }
  }
  return hash;
}

}  // namespace steadyframe

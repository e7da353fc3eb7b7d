#pragma once

#include <array>

#include "image/frame.h"

namespace steadyframe {

// The mean brightness of each cell of a coarse grid over a frame as stored, row by row.
struct BrightnessGrid {
  static constexpr int kColumns = 32;
  static constexpr int kRows = 36;

  // Measured twice, from alternate rows of pixels. What the two share is the scene, and the rest is noise.
  std::array<float, kColumns * kRows> halves[2];
};

BrightnessGrid brightnessGridOf(const FrameView& frame);

// Differs if any pixel does.
uint64_t hashOf(const FrameView& frame);

}  // namespace steadyframe

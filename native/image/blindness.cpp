#include "image/blindness.h"

#include <algorithm>
#include <cmath>

namespace steadyframe {
namespace {

// Brightness is in levels from 0 to 255.
constexpr float kVideoBlack = 16;
// Compression turns a sensor's noise into blotches nearly this strong, which differ from frame to frame.
constexpr float kMinEdgeInFrame = 1.5f;
constexpr float kMinLastingEdge = 0.35f;
// A fraction of the row's brightness. Light that comes through a cover is never quite even.
constexpr float kMinContrast = 0.02f;
// How far above chance a row's edges must be, in standard deviations. Neighbouring edges share their noise, so it
// amounts to about half as many.
constexpr float kMinSignificance = 10;
constexpr int kMinAveraged = 6;
constexpr int kMaxAveraged = 16;
// Cameras and recorders draw a clock, a name or "no signal" even over black.
constexpr int kMaxCaptions = 3;
// It allows text a tenth of the frame high, whose edges reach into the rows beside it.
constexpr int kMaxCaptionRows = 7;
// Text has strong edges, unlike the few visible rows of a dark scene.
constexpr float kMinCaptionEdge = 3;
// A larger change in a cell is movement, not an encoder refining a frozen image.
constexpr float kMaxFrozenChange = 4;

constexpr int kColumns = BrightnessGrid::kColumns;
constexpr int kInnerRows = BrightnessGrid::kRows - 2;
using RowValues = std::array<float, kInnerRows>;

template <size_t count>
float medianOf(std::array<float, count> values) {
  std::nth_element(values.begin(), values.begin() + count / 2, values.end());
  return values[count / 2];
}

// How far a cell lies from the mean of two neighbours. Even shading gives zero.
float edgeAt(const float* cell, int step) {
  return *cell - (cell[-step] + cell[step]) / 2;
}

// The root mean square of the edges that both halves of each inner row share. It is 0 where they are too faint.
RowValues detailByRow(const BrightnessGrid& grid, float minEdge) {
  constexpr float kEdges = 2 * (kColumns - 2);
  RowValues shared{}, noise{};
  for (int row = 0; row < kInnerRows; ++row) {
    for (int cell = (row + 1) * kColumns + 1; cell < (row + 2) * kColumns - 1; ++cell) {
      for (const int step : {1, kColumns}) {
        const float even = edgeAt(&grid.halves[0][cell], step), odd = edgeAt(&grid.halves[1][cell], step);
        shared[row] += even * odd / kEdges;
        noise[row] += (even - odd) * (even - odd) / 2 / kEdges;
      }
    }
  }

  const float byChance = kMinSignificance * medianOf(noise) / std::sqrt(kEdges);
  RowValues detail{};
  for (int row = 0; row < kInnerRows; ++row) {
    std::array<float, kColumns> cells;
    std::copy_n(&grid.halves[0][(row + 1) * kColumns], kColumns, cells.begin());
    const float floor = std::max(minEdge, kMinContrast * (medianOf(cells) - kVideoBlack));
    if (shared[row] > std::max(byChance, floor * floor)) detail[row] = std::sqrt(shared[row]);
  }
  return detail;
}

bool hasFeatures(const BrightnessGrid& grid, float minEdge) {
  const RowValues detail = detailByRow(grid, minEdge);
  const auto hasDetail = [&](int row) { return row < kInnerRows && detail[row] > 0; };
  int captions = 0;
  for (int first = 0; first < kInnerRows; ++first) {
    if (!hasDetail(first)) continue;
    // The middle row of a line of text may have no edge.
    int end = first + 1;
    while (hasDetail(end) || hasDetail(end + 1)) ++end;
    const float strongest = *std::max_element(detail.begin() + first, detail.begin() + end);
    if (end - first > kMaxCaptionRows || strongest < kMinCaptionEdge || ++captions > kMaxCaptions) return true;
    first = end;
  }
  return false;
}

}  // namespace

bool FeatureDetector::detect(const BrightnessGrid& sample) {
  auto& half = mean_.halves[count_ % 2];
  const float weight = 1.0f / std::min<int64_t>(count_ / 2 + 1, kMaxAveraged / 2);
  for (size_t cell = 0; cell < half.size(); ++cell) {
    half[cell] += weight * ((sample.halves[0][cell] + sample.halves[1][cell]) / 2 - half[cell]);
  }
  ++count_;
  const bool seen =
      hasFeatures(sample, kMinEdgeInFrame) || (count_ >= kMinAveraged && hasFeatures(mean_, kMinLastingEdge));
  if (seen) count_ = 0;
  return seen;
}

bool ChangeDetector::detect(const BrightnessGrid& sample, std::optional<uint64_t> keyFrameHash) {
  const auto isClose = [](float now, float before) { return std::abs(now - before) <= kMaxFrozenChange; };
  const auto& cells = sample.halves[0];
  if (!std::equal(cells.begin(), cells.end(), keyFrame_.halves[0].begin(), isClose)) hash_.reset();
  if (!keyFrameHash) return !hash_;
  const bool changed = hash_ != keyFrameHash;
  keyFrame_ = sample;
  hash_ = keyFrameHash;
  return changed;
}

}  // namespace steadyframe

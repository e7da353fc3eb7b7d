#include "boxes/cpu_decoder.h"

#include <algorithm>

namespace steadyframe {
namespace {

template <class Element>
SF_VECTORISED void keepHigher(const Element* __restrict scores, float* __restrict best, int count) {
  for (int row = 0; row < count; ++row) {
    const float score = toFloat(scores[row]);
    best[row] = score > best[row] ? score : best[row];
  }
}

}  // namespace

void CpuDecoder::run(std::vector<Box>& candidates) {
  candidates.clear();
  withElements(spec_.precision, tensor_, [&](const auto* tensor) {
    // Walking down each column would miss the cache at every class, so one pass along the classes screens them first.
    const bool screened = spec_.layout == OutputLayout::kPixelColumns;
    if (screened) {
      std::fill(bestScores_.begin(), bestScores_.end(), 0.0f);
      for (size_t label = 0; label < static_cast<size_t>(spec_.classes); ++label) {
        keepHigher(tensor + (4 + label) * spec_.rows, bestScores_.data(), spec_.rows);
      }
    }
    Box box;
    for (int row = 0; row < spec_.rows; ++row) {
      if (screened && bestScores_[row] <= spec_.minScore) continue;
      if (decodeRow(spec_, tensor, row, box)) candidates.push_back(box);
    }
  });
}

}  // namespace steadyframe

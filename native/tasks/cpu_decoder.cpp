#include "tasks/cpu_decoder.h"

#include <algorithm>

namespace steadyframe {
namespace {

template <class Element>
SF_VECTORISED void elementwiseMax(const Element* __restrict scores, float* __restrict best, int count) {
  for (int row = 0; row < count; ++row) {
    const float score = toFloat(scores[row]);
    best[row] = score > best[row] ? score : best[row];
  }
}

template <class Element>
__attribute__((noinline)) void appendRow(const BoundOutput& spec, int row, std::vector<Box>& candidates) {
  Box box;
  for (int candidate = 0; candidate < spec.candidatesPerRow(); ++candidate) {
    if (decodeRow<Element>(spec, row, candidate, box)) candidates.push_back(box);
  }
}

}  // namespace

void CpuDecoder::run(std::vector<Box>& candidates) {
  candidates.clear();
  if (output_.scores.precision == Precision::kFloat16) {
    decode<Half>(candidates);
  } else {
    decode<float>(candidates);
  }
}

template <class Element>
void CpuDecoder::decode(std::vector<Box>& candidates) {
  const BoundOutput& spec = output_;
  // Each row has an upper bound on its score. Most rows are rejected by that alone, in a tight loop.
  const auto decodeAboveThreshold = [&](const auto* upperBounds, size_t step) {
    const float threshold = spec.threshold;
    for (int row = 0, rows = spec.rows; row < rows; ++row) {
      if (toFloat(upperBounds[row * step]) > threshold) appendRow<Element>(spec, row, candidates);
    }
  };
  if (spec.objectness.start || spec.labels.start) {
    const OutputField& upperBound = spec.objectness.start ? spec.objectness : spec.scores;
    decodeAboveThreshold(decoding::rowOf<Element>(upperBound, 0), upperBound.rowStep);
  } else if (spec.scores.rowStep == 1) {
    // Reading one row's classes would miss the cache at each class, so a sequential pass first finds every row's best
    // score.
    std::fill(bestScores_.begin(), bestScores_.end(), spec.threshold);
    for (size_t label = spec.firstClass; label < static_cast<size_t>(spec.classes); ++label) {
      elementwiseMax(decoding::rowOf<Element>(spec.scores, 0) + label * spec.scores.step, bestScores_.data(),
                     spec.rows);
    }
    decodeAboveThreshold(bestScores_.data(), 1);
  } else {
    for (int row = 0; row < spec.rows; ++row) appendRow<Element>(spec, row, candidates);
  }
}

}  // namespace steadyframe

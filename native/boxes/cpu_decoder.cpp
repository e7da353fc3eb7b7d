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

template <class Element>
__attribute__((noinline)) void appendRow(const BoundOutput& spec, int row, std::vector<Box>& candidates) {
  Box box;
  for (int choice = 0; choice < spec.choices(); ++choice) {
    if (decodeRow<Element>(spec, row, choice, box)) candidates.push_back(box);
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
  // A value for each row that its score cannot exceed. Most rows fail on that, in a loop with nothing else in it.
  const auto decodePromising = [&](const auto* ceilings, size_t step) {
    const float threshold = spec.threshold;
    for (int row = 0, rows = spec.rows; row < rows; ++row) {
      if (toFloat(ceilings[row * step]) > threshold) appendRow<Element>(spec, row, candidates);
    }
  };
  if (spec.objectness.start || spec.labels.start) {
    const Field& ceiling = spec.objectness.start ? spec.objectness : spec.scores;
    decodePromising(decoding::rowOf<Element>(ceiling, 0), ceiling.rowStep);
  } else if (spec.scores.rowStep == 1) {
    // Walking down each column would miss the cache at every class, so one pass along the classes screens them first.
    std::fill(bestScores_.begin(), bestScores_.end(), spec.threshold);
    for (size_t label = spec.firstClass; label < static_cast<size_t>(spec.classes); ++label) {
      keepHigher(decoding::rowOf<Element>(spec.scores, 0) + label * spec.scores.step, bestScores_.data(), spec.rows);
    }
    decodePromising(bestScores_.data(), 1);
  } else {
    for (int row = 0; row < spec.rows; ++row) appendRow<Element>(spec, row, candidates);
  }
}

}  // namespace steadyframe

#pragma once

#include <vector>

#include "tasks/decode.h"

namespace steadyframe {

// Finds the candidate boxes in a network's output, on the CPU.
class CpuDecoder {
 public:
  CpuDecoder(const OutputSpec& spec, const std::vector<TensorMemory>& outputs)
      : output_(bindOutput(spec, outputs)), bestScores_(spec.rows) {}

  const BoundOutput& output() const { return output_; }
  void setMinScore(float score) { output_.setMinScore(score); }
  void run(std::vector<Box>& candidates);

 private:
  template <class Element>
  void decode(std::vector<Box>& candidates);

  BoundOutput output_;
  std::vector<float> bestScores_;
};

}  // namespace steadyframe

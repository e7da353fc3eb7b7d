#pragma once

#include <vector>

#include "boxes/decode.h"

namespace steadyframe {

// Finds the candidate boxes in a network's output, on the CPU.
class CpuDecoder {
 public:
  CpuDecoder(const OutputSpec& spec, void* tensor) : spec_(spec), tensor_(tensor), bestScores_(spec.rows) {}

  void run(std::vector<Box>& candidates);

 private:
  const OutputSpec spec_;
  void* const tensor_;
  std::vector<float> bestScores_;
};

}  // namespace steadyframe

#pragma once

#include <cuda_runtime_api.h>

#include "base/tensor.h"

namespace steadyframe {

// The interface that a GPU backend implements. The shared CUDA path handles buffers, kernels, the graph, timing and
// wake-ups.
class GpuNetwork {
 public:
  virtual ~GpuNetwork() = default;
  // Every shape is fixed.
  virtual ModelDescription describe() const = 0;
  // Sets the GPU address of each tensor, in the order of `describe`. It replaces any earlier addresses.
  virtual void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) = 0;
  virtual void enqueue(cudaStream_t stream) = 0;
};

}  // namespace steadyframe

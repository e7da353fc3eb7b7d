#pragma once

#include <cuda_runtime_api.h>

#include "backends/module.h"

namespace steadyframe {

// All that a GPU back end supplies. Buffers, kernels, the graph, timing and wake-ups belong to the shared CUDA path.
class GpuNetwork {
 public:
  virtual ~GpuNetwork() = default;
  // Every shape is fixed.
  virtual ModelDescription describe() const = 0;
  // Gives GPU memory for each tensor, in the order described, in place of any given before.
  virtual void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) = 0;
  virtual void enqueue(cudaStream_t stream) = 0;
};

GpuIdentity identifyCudaDevice(std::string libraryVersion);
std::unique_ptr<GpuModel> onCudaPath(std::unique_ptr<GpuNetwork> network);

// The module of a back end whose network is constructed from a ModelSource.
template <class Network>
class CudaBackendModule final : public BackendModule {
 public:
  GpuIdentity identify() const override { return identifyCudaDevice(Network::libraryVersion()); }
  std::unique_ptr<GpuModel> load(const ModelSource& source) const override {
    return onCudaPath(std::make_unique<Network>(source));
  }
};

}  // namespace steadyframe

#include "cuda/network.h"

#include "cuda/copy_only_detector.h"
#include "cuda/cuda_detector.h"

namespace steadyframe {
namespace {

class CudaModel final : public GpuModel {
 public:
  explicit CudaModel(std::unique_ptr<GpuNetwork> network)
      : description_(network->describe()), network_(std::move(network)) {}

  ModelDescription describe() const override { return description_; }

  std::unique_ptr<Detector> createDetector(const OptionalSpec& spec) override {
    if (!network_) throw std::logic_error("this model already has its detector");
    if (spec) return std::make_unique<CudaDetector>(std::move(network_), *spec);
    return std::make_unique<CopyOnlyDetector>(std::move(network_));
  }

 private:
  const ModelDescription description_;
  std::unique_ptr<GpuNetwork> network_;
};

}  // namespace

std::string cudaDeviceName() {
  cudaDeviceProp properties;
  checkCuda(cudaGetDeviceProperties(&properties, 0), "looking for a GPU");
  return properties.name;
}

std::unique_ptr<GpuModel> onCudaPath(std::unique_ptr<GpuNetwork> network) {
  return std::make_unique<CudaModel>(std::move(network));
}

}  // namespace steadyframe

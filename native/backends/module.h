#pragma once

#include <memory>
#include <string>
#include <vector>

#include "loop/detector.h"

// The boundary between the addon and a GPU back end, which is a shared library from the same build.
namespace steadyframe {

struct ModelDescription {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

class GpuModel {
 public:
  virtual ~GpuModel() = default;
  virtual ModelDescription describe() const = 0;
  // Called once: the detector takes the network over.
  virtual std::unique_ptr<Detector> createDetector(const OptionalSpec& spec) = 0;
};

class BackendModule {
 public:
  virtual ~BackendModule() = default;
  // Throws, with the reason, where there is no usable GPU.
  virtual std::string deviceName() const = 0;
  // `inputSize` fills in what the file leaves open; it is empty when the user gave none.
  virtual std::unique_ptr<GpuModel> load(const std::string& file, Size inputSize) const = 0;
};

// Opens a module for the rest of the process's life. Throws with the loader's reason, such as a missing library.
const BackendModule& openBackendModule(const std::string& path);

}  // namespace steadyframe

extern "C" __attribute__((visibility("default"))) const steadyframe::BackendModule* steadyframe_backend_module();

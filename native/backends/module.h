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

struct ModelSource {
  std::string file;
  size_t offset = 0;  // Where the network starts, behind an exporter's own header.
  Size inputSize;     // Fills in what the file leaves open. Empty when the user gave none.
};

// What an engine is built for. Every Orin has the same name and capability; their multiprocessors tell them apart.
struct GpuIdentity {
  std::string name;
  std::string capability;
  int multiprocessors = 0;
  std::string libraryVersion;
};

using TensorBytes = std::vector<std::vector<uint8_t>>;

class GpuModel {
 public:
  virtual ~GpuModel() = default;
  virtual ModelDescription describe() const = 0;
  // The network alone, for comparing its outputs. Only before the detector is created.
  virtual TensorBytes runOnce(const TensorBytes& inputs) = 0;
  // Called once: the detector takes the network over.
  virtual std::unique_ptr<Detector> createDetector(const OptionalSpec& spec) = 0;
};

class BackendModule {
 public:
  virtual ~BackendModule() = default;
  // Throws, with the reason, where there is no usable GPU.
  virtual GpuIdentity identify() const = 0;
  virtual std::unique_ptr<GpuModel> load(const ModelSource& source) const = 0;
};

// Opens a module for the rest of the process's life. Throws with the loader's reason, such as a missing library.
const BackendModule& openBackendModule(const std::string& path);

}  // namespace steadyframe

extern "C" __attribute__((visibility("default"))) const steadyframe::BackendModule* steadyframe_backend_module();

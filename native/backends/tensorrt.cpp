// The TensorRT backend, which loads a built engine. It uses only calls that TensorRT 8.5 to 11 have in common.
#include <NvInferPlugin.h>
#include <NvInferRuntime.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <utility>

#include "backends/cuda_backend.h"

namespace steadyframe {
namespace {

using namespace nvinfer1;

// A failed TensorRT call returns only null or false. The reason is logged here, from any of its threads.
class Logger final : public ILogger {
 public:
  void log(Severity severity, const char* message) noexcept override {
    if (severity > Severity::kWARNING) return;
    const std::lock_guard lock(mutex_);
    if (severity == Severity::kWARNING) {
      fprintf(stderr, "TensorRT: %s\n", message);
    } else if (errors_.size() < kMaxErrorText) {
      errors_ += (errors_.empty() ? "" : " ") + std::string(message);
    }
  }

  // A call can log errors and still succeed. Those must not be reported as the reason for a later failure.
  void require(bool succeeded, const char* failure) {
    const std::lock_guard lock(mutex_);
    const std::string errors = std::exchange(errors_, {});
    if (!succeeded) throw std::runtime_error(std::string("TensorRT ") + failure + ": " + errors);
    if (!errors.empty()) fprintf(stderr, "TensorRT: %s\n", errors.c_str());
  }

 private:
  static constexpr size_t kMaxErrorText = 400;

  std::mutex mutex_;
  std::string errors_;
};

// TensorRT keeps the first logger that it is given for the life of the process.
Logger& logger() {
  static Logger* const instance = new Logger;
  return *instance;
}

std::pair<const char*, size_t> elementOf(DataType type, const std::string& tensor) {
  if (type == DataType::kFLOAT) return {"float32", 4};
  if (type == DataType::kHALF) return {"float16", 2};
  if (type == DataType::kINT32) return {"int32", 4};
  if (type == DataType::kINT8) return {"int8", 1};
  if (type == DataType::kUINT8) return {"uint8", 1};
  if (type == DataType::kBOOL) return {"bool", 1};
#if NV_TENSORRT_MAJOR >= 10
  if (type == DataType::kINT64) return {"int64", 8};
#endif
  throw UnsupportedTensor("tensor " + tensor + " has an unsupported type; build with float32 or float16 tensors");
}

std::vector<char> readPlan(const ModelSource& source) {
  std::vector<char> bytes(std::filesystem::file_size(source.file) - source.offset);
  std::ifstream file(source.file, std::ios::binary);
  if (!file.seekg(source.offset).read(bytes.data(), static_cast<std::streamsize>(bytes.size()))) {
    throw std::runtime_error("the file cannot be read");
  }
  return bytes;
}

class TensorRtNetwork final : public GpuNetwork {
 public:
  // The version of the loaded library, which an upgrade may have changed. It encodes 8.6.1 as 8601 and 10.3.0 as
  // 100300.
  static std::string libraryVersion() {
    const int32_t version = getInferLibVersion();
    const int32_t major = version < 100000 ? 1000 : 10000;
    return std::to_string(version / major) + "." + std::to_string(version % major / 100) + "." +
           std::to_string(version % 100);
  }

  explicit TensorRtNetwork(const ModelSource& source) {
    logger().require(initLibNvInferPlugins(static_cast<ILogger*>(&logger()), ""), "could not load its plug-ins");
    runtime_.reset(createInferRuntime(logger()));
    logger().require(runtime_ != nullptr, "could not start");
    const std::vector<char> plan = readPlan(source);
    engine_.reset(runtime_->deserializeCudaEngine(plan.data(), plan.size()));
    logger().require(engine_ != nullptr, "refused the engine");
    context_.reset(engine_->createExecutionContext());
    logger().require(context_ != nullptr, "could not create an execution context");

    // Output shapes are known only once every input has one.
    for (const TensorIOMode mode : {TensorIOMode::kINPUT, TensorIOMode::kOUTPUT}) {
      for (int32_t index = 0; index < engine_->getNbIOTensors(); ++index) {
        const char* const name = engine_->getIOTensorName(index);
        if (engine_->getTensorIOMode(name) != mode) continue;
        if (mode == TensorIOMode::kINPUT) resolveDynamicShape(name, source.inputSize);
        (mode == TensorIOMode::kINPUT ? tensors_.inputs : tensors_.outputs).push_back(describeTensor(name));
      }
    }
  }

  ModelDescription describe() const override { return tensors_; }

  void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) override {
    for (size_t index = 0; index < inputs.size(); ++index) setAddress(tensors_.inputs[index], inputs[index]);
    for (size_t index = 0; index < outputs.size(); ++index) setAddress(tensors_.outputs[index], outputs[index]);
  }

  void enqueue(cudaStream_t stream) override {
    logger().require(context_->enqueueV3(stream), "could not run the engine");
  }

 private:
  // A dynamic width or height gets the user's size, or else the profile's optimum. A dynamic batch gets the minimum.
  void resolveDynamicShape(const char* name, Size inputSize) {
    Dims shape = engine_->getTensorShape(name);
    const int32_t heightAxis = shape.nbDims == 4 && shape.d[3] == 3 ? 1 : 2;
    bool dynamic = false;
    for (int32_t axis = 0; axis < shape.nbDims; ++axis) {
      if (shape.d[axis] >= 0) continue;
      dynamic = true;
      const OptProfileSelector choice = axis == 0 ? OptProfileSelector::kMIN : OptProfileSelector::kOPT;
      shape.d[axis] = engine_->getProfileShape(name, 0, choice).d[axis];
      if (shape.nbDims != 4 || inputSize.width == 0) continue;
      if (axis == heightAxis) shape.d[axis] = inputSize.height;
      if (axis == heightAxis + 1) shape.d[axis] = inputSize.width;
    }
    if (dynamic) logger().require(context_->setInputShape(name, shape), "refused the input size");
  }

  TensorInfo describeTensor(const std::string& name) const {
    if (engine_->getTensorFormat(name.c_str()) != TensorFormat::kLINEAR ||
        engine_->getTensorLocation(name.c_str()) != TensorLocation::kDEVICE) {
      throw std::runtime_error("tensor " + name + " is not plain GPU memory; build with the default tensor formats");
    }
    const Dims dims = context_->getTensorShape(name.c_str());
    logger().require(dims.nbDims >= 0, "could not work out the engine's shapes");
    const auto [type, elementBytes] = elementOf(engine_->getTensorDataType(name.c_str()), name);
    TensorInfo tensor{name, type, {dims.d, dims.d + dims.nbDims}, elementBytes};
    for (const int64_t side : tensor.shape) {
      if (side < 0) throw UnsupportedTensor("the size of " + name + " depends on the image; export without NMS");
    }
    return tensor;
  }

  void setAddress(const TensorInfo& tensor, void* memory) {
    logger().require(context_->setTensorAddress(tensor.name.c_str(), memory), "refused a tensor's memory");
  }

  // Declared in this order so that each object is destroyed before the one that created it.
  std::unique_ptr<IRuntime> runtime_;
  std::unique_ptr<ICudaEngine> engine_;
  std::unique_ptr<IExecutionContext> context_;
  ModelDescription tensors_;
};

}  // namespace
}  // namespace steadyframe

const steadyframe::BackendModule* steadyframe_backend_module() {
  static const steadyframe::CudaBackendModule<steadyframe::TensorRtNetwork> module;
  return &module;
}

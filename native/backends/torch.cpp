// The torch backend: runs a TorchScript file through libtorch.
#include <ATen/Context.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/passes/remove_mutation.h>
#include <torch/script.h>

#include <future>
#include <map>

#include "backends/cuda_backend.h"

namespace steadyframe {
namespace {

constexpr c10::DeviceIndex kGpu = 0;
// libtorch profiles a module in its first run, and compiles it in the next.
constexpr int kRunsToCompile = 2;

// libtorch's own `what` is a page of stack frames.
template <class Work>
void withShortErrors(Work&& work) {
  try {
    work();
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

TensorInfo describeTensor(std::string name, const at::Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  const char* const typeName = type == at::kFloat ? "float32" : type == at::kHalf ? "float16" : c10::toString(type);
  return {std::move(name), typeName, tensor.sizes().vec(), static_cast<size_t>(tensor.element_size())};
}

at::ScalarType precisionOfWeights(const torch::jit::Module& module) {
  for (const at::Tensor& tensor : module.parameters()) {
    if (tensor.is_floating_point()) return tensor.scalar_type();
  }
  for (const at::Tensor& tensor : module.buffers()) {
    if (tensor.is_floating_point()) return tensor.scalar_type();
  }
  return at::kFloat;
}

// libtorch adds a convolution's bias in a kernel of its own. A plain addition is fused with the activation instead.
void splitOffBiases(torch::jit::Graph& graph) {
  for (torch::jit::Node* const node : graph.nodes()) {
    if (node->kind() != c10::aten::_convolution && node->kind() != c10::aten::conv2d) continue;
    const auto weights = torch::jit::toIValue(node->input(1));
    const auto bias = torch::jit::toIValue(node->input(2));
    if (!weights || weights->toTensor().dim() != 4 || !bias || !bias->isTensor()) continue;

    torch::jit::WithInsertPoint before(node);
    node->replaceInput(2, graph.insertConstant(c10::IValue()));
    torch::jit::WithInsertPoint after(node->next());
    torch::jit::Value* const sum =
        graph.insert(c10::aten::add, {node->output(), bias->toTensor().detach().view({-1, 1, 1})});
    node->output()->replaceAllUsesAfterNodeWith(sum->node(), sum);
  }
}

void flatten(const c10::IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor()) {
    tensors.push_back(value.toTensor());
  } else if (value.isTuple()) {
    for (const c10::IValue& item : value.toTupleRef().elements()) flatten(item, tensors);
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) flatten(item, tensors);
  }
}

// `input` has any batch.
std::vector<at::Tensor> forward(torch::jit::Module& module, const at::Tensor& input) {
  const at::NoGradGuard noGradients;
  std::vector<at::Tensor> results;
  flatten(module.forward({input}), results);
  return results;
}

std::vector<int64_t> shapeInBatch(const at::Tensor& item, size_t batch) {
  std::vector<int64_t> shape = item.sizes().vec();
  if (batch > 1) shape.at(0) = static_cast<int64_t>(batch);
  return shape;
}

// A graph points into memory that libtorch takes to be free. In a pool of its own, that is given to nobody else, and is
// kept when libtorch empties its cache.
class GraphMemory {
 public:
  GraphMemory() = default;
  GraphMemory(const GraphMemory&) = delete;
  ~GraphMemory() {
    for (; uses_ > 0; --uses_) c10::cuda::CUDACachingAllocator::releasePool(kGpu, pool_);
  }

  // It is in use until the result is destroyed.
  auto useFor(cudaStream_t stream) {
    c10::cuda::CUDACachingAllocator::beginAllocateToPool(kGpu, pool_,
                                                         [stream](cudaStream_t other) { return other == stream; });
    ++uses_;
    const auto end = [](GraphMemory* self) { c10::cuda::CUDACachingAllocator::endAllocateToPool(kGpu, self->pool_); };
    return std::unique_ptr<GraphMemory, decltype(end)>(this, end);
  }

 private:
  const at::cuda::MempoolId_t pool_ = at::cuda::graph_pool_handle();
  int uses_ = 0;
};

class TorchNetwork final : public GpuNetwork {
 public:
  // A TorchScript file is not tied to a version of libtorch.
  static std::string libraryVersion() { return {}; }

  explicit TorchNetwork(const ModelSource& source) {
    withShortErrors([&] {
      // cuDNN keeps its timings for each thread, so they are of use only on the thread that captures the graphs.
      at::globalContext().setBenchmarkCuDNN(false);
      torch::jit::Module loaded = torch::jit::load(source.file, at::Device(at::kCUDA, kGpu));
      loaded.eval();
      const auto options = at::TensorOptions(precisionOfWeights(loaded)).device(at::kCUDA, kGpu);
      // Some exporters have frozen the module already, which removes this attribute.
      torch::jit::Module module = loaded.hasattr("training") ? torch::jit::freeze(loaded) : loaded;
      const std::shared_ptr<torch::jit::Graph> graph = module.get_method("forward").graph();
      // libtorch does not fuse operations that work in place, as most models' activations do.
      torch::jit::RemoveTensorMutation(graph);
      splitOffBiases(*graph);
      // A module compiles its kernels for the first shape that it sees, so each size has its own. They share weights.
      for (const size_t size : batchSizesUpTo(source.maxBatch, false)) modules_[size] = module.clone(true);

      // The file has no shapes, so one run is needed to find them.
      input_ = at::zeros({1, 3, source.inputSize.height, source.inputSize.width}, options);
      outputs_ = forward(modules_[1], input_);
      compileEverySize();
      c10::cuda::getCurrentCUDAStream(kGpu).synchronize();
    });
  }

  std::vector<size_t> batchSizes() const override { return batchSizesUpTo(modules_.rbegin()->first, false); }
  bool hasOpenBatch() const override { return hasOpenBatch_; }

  ModelDescription describe() const override {
    ModelDescription description{{describeTensor("images", input_)}, {}};
    for (const at::Tensor& output : outputs_) {
      description.outputs.push_back(describeTensor("output" + std::to_string(description.outputs.size()), output));
    }
    return description;
  }

  void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) override {
    inputAddress_ = inputs[0];
    outputAddresses_ = outputs;
  }

  void enqueue(size_t batch, cudaStream_t stream) override {
    at::globalContext().setBenchmarkCuDNN(true);
    cudaStreamCaptureStatus status;
    checkCuda(cudaStreamIsCapturing(stream, &status), "asking about capture");
    const auto boundTo = [batch](void* address, const at::Tensor& item) {
      return at::from_blob(address, shapeInBatch(item, batch), item.options());
    };
    withShortErrors([&] {
      const c10::cuda::CUDAStreamGuard onStream(c10::cuda::getStreamFromExternal(stream, kGpu));
      const auto inPool = status == cudaStreamCaptureStatusNone ? nullptr : graphMemory_.useFor(stream);
      const std::vector<at::Tensor> results = forward(modules_.at(batch), boundTo(inputAddress_, input_));
      for (size_t index = 0; index < outputs_.size(); ++index) {
        boundTo(outputAddresses_[index], outputs_[index]).copy_(results.at(index));
      }
    });
  }

 private:
  // Each size takes many seconds, so they are compiled at once.
  void compileEverySize() {
    std::vector<std::future<bool>> compiled;
    for (const auto& module : modules_) {
      compiled.push_back(std::async(std::launch::async, &TorchNetwork::takesBatch, this, module.first));
    }
    for (size_t index = 0; index < compiled.size(); ++index) {
      if (!compiled[index].get() && index > 0) hasOpenBatch_ = false;
    }
    if (!hasOpenBatch_) modules_.erase(std::next(modules_.begin()), modules_.end());
  }

  // Tracing often writes a batch of 1 into a layer, which then fails or gives another shape.
  bool takesBatch(size_t batch) {
    try {
      const at::Tensor input = at::zeros(shapeInBatch(input_, batch), input_.options());
      std::vector<at::Tensor> results;
      for (int run = 0; run < kRunsToCompile; ++run) results = forward(modules_.at(batch), input);
      const auto holdsItems = [batch](const at::Tensor& result, const at::Tensor& item) {
        return item.dim() > 0 && item.size(0) == 1 && result.sizes().vec() == shapeInBatch(item, batch);
      };
      return std::equal(results.begin(), results.end(), outputs_.begin(), outputs_.end(), holdsItems);
    } catch (const std::exception&) {
      return false;
    }
  }

  GraphMemory graphMemory_;
  std::map<size_t, torch::jit::Module> modules_;
  bool hasOpenBatch_ = true;
  // One item, for its shapes and types.
  at::Tensor input_;
  std::vector<at::Tensor> outputs_;
  void* inputAddress_ = nullptr;
  std::vector<void*> outputAddresses_;
};

}  // namespace
}  // namespace steadyframe

const steadyframe::BackendModule* steadyframe_backend_module() {
  static const steadyframe::CudaBackendModule<steadyframe::TorchNetwork> module;
  return &module;
}

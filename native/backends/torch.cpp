// The torch backend: runs a TorchScript file through libtorch.
#include <ATen/Context.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/script.h>

#include "backends/cuda_backend.h"

namespace steadyframe {
namespace {

constexpr c10::DeviceIndex kGpu = 0;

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

class TorchNetwork final : public GpuNetwork {
 public:
  // A TorchScript file is not tied to a version of libtorch.
  static std::string libraryVersion() { return {}; }

  explicit TorchNetwork(const ModelSource& source) {
    withShortErrors([&] {
      at::globalContext().setBenchmarkCuDNN(true);
      torch::jit::Module loaded = torch::jit::load(source.file, at::Device(at::kCUDA, kGpu));
      loaded.eval();
      const auto options = at::TensorOptions(precisionOfWeights(loaded)).device(at::kCUDA, kGpu);
      // Some exporters have frozen the module already, which removes this attribute.
      module_ = loaded.hasattr("training") ? torch::jit::freeze(loaded) : loaded;
      splitOffBiases(*module_.get_method("forward").graph());

      // The file has no shapes, so one run is needed to find them.
      input_ = at::zeros({1, 3, source.inputSize.height, source.inputSize.width}, options);
      outputs_ = forward();
      c10::cuda::getCurrentCUDAStream(kGpu).synchronize();
    });
  }

  ModelDescription describe() const override {
    ModelDescription description{{describeTensor("images", input_)}, {}};
    for (const at::Tensor& output : outputs_) {
      description.outputs.push_back(describeTensor("output" + std::to_string(description.outputs.size()), output));
    }
    return description;
  }

  void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) override {
    input_ = at::from_blob(inputs[0], input_.sizes(), input_.options());
    for (size_t index = 0; index < outputs_.size(); ++index) {
      outputs_[index] = at::from_blob(outputs[index], outputs_[index].sizes(), outputs_[index].options());
    }
  }

  // A captured graph points into libtorch's cache of freed blocks. That is safe because the cache is never emptied, and
  // only this network, on this one stream, allocates from it.
  void enqueue(cudaStream_t stream) override {
    withShortErrors([&] {
      const c10::cuda::CUDAStreamGuard onStream(c10::cuda::getStreamFromExternal(stream, kGpu));
      const std::vector<at::Tensor> results = forward();
      for (size_t index = 0; index < outputs_.size(); ++index) outputs_[index].copy_(results.at(index));
    });
  }

 private:
  std::vector<at::Tensor> forward() {
    const at::NoGradGuard noGradients;
    std::vector<at::Tensor> results;
    flatten(module_.forward({input_}), results);
    return results;
  }

  torch::jit::Module module_;
  at::Tensor input_;
  std::vector<at::Tensor> outputs_;
};

}  // namespace
}  // namespace steadyframe

const steadyframe::BackendModule* steadyframe_backend_module() {
  static const steadyframe::CudaBackendModule<steadyframe::TorchNetwork> module;
  return &module;
}

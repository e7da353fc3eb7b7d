#pragma once

#include <set>

#include "cuda/network.h"
#include "cuda/resources.h"

namespace steadyframe {

// Owns a network's tensors and stream, and replays it as a CUDA graph where that proves to give the same output.
class NetworkRunner {
 public:
  explicit NetworkRunner(std::unique_ptr<GpuNetwork> network);
  ~NetworkRunner() { cudaStreamSynchronize(stream()); }

  // Writes an input for good: the warm-up leaves it alone.
  void holdInput(const ConstantInput& constant);
  // Warms up and captures the graph. Gives the reason when it has to do without one.
  std::string prepare();

  void allowGraph(bool allowed) { graphAllowed_ = allowed; }
  void launch();
  void runToEnd();

  const ModelDescription& tensors() const { return tensors_; }
  void* input(size_t index) const { return inputs_[index].get(); }
  void* output(size_t index) const { return outputs_[index].get(); }
  std::vector<TensorMemory> inputs() const;
  std::vector<TensorMemory> outputs() const;
  // Waits for the work under way.
  std::vector<uint8_t> downloadOutput(size_t index) const;
  cudaStream_t stream() const { return stream_.get(); }

 private:
  using Outputs = std::vector<std::vector<uint8_t>>;

  void fillInputs(uint32_t seed);
  Outputs outputsOfOneRun();
  void capture();

  const ModelDescription tensors_;
  const Stream stream_ = createStream();
  std::vector<DeviceMemory> inputs_;
  std::vector<DeviceMemory> outputs_;
  std::set<size_t> heldInputs_;
  // The order matters: the graph goes first, then the network, then the memory that both point to.
  const std::unique_ptr<GpuNetwork> network_;
  GraphExec graph_;
  bool graphAllowed_ = true;
};

// Something like a picture for floats and bytes, and zeros for the rest, where a wild index could do harm.
std::vector<uint8_t> plausibleInput(const TensorInfo& tensor, uint32_t seed);

}  // namespace steadyframe

#pragma once

#include "cuda/network_runner.h"
#include "cuda/stage_clock.h"

namespace steadyframe {

// Runs any network with nothing but its copies, from ordinary memory and back, so that the benchmark can time it.
class CopyOnlyDetector final : public Detector {
 public:
  explicit CopyOnlyDetector(std::unique_ptr<GpuNetwork> network);
  ~CopyOnlyDetector() override { cudaDeviceSynchronize(); }

  std::string prepare() override { return runner_.prepare(); }
  size_t capacity() const override { return 1; }
  void submit(const FrameView&) override;
  bool oldestIsDone() override { return clock_.finished(); }
  void collect(std::vector<Box>&) override {}
  StageTimes stageTimes() override { return clock_.read(); }
  void wake(WakeMode mode) override;
  void runBareNetwork() override { runner_.runToEnd(); }
  void limitRemedies(Remedy remedy) override;

 private:
  struct HostTensor {
    std::vector<uint8_t> pageable;
    PinnedMemory pinned;
  };

  NetworkRunner runner_;
  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> outputs_;
  StageClock clock_;
  Remedy remedy_ = Remedy::kGraph;
};

}  // namespace steadyframe

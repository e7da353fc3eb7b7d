#pragma once

#include <functional>

#include "image/preprocessor.h"
#include "pipeline/detector.h"
#include "tasks/cpu_decoder.h"

namespace steadyframe {

// A network that reads and writes CPU memory. `run` returns when the outputs are written.
struct CpuNetwork {
  std::vector<TensorMemory> inputs;
  std::vector<TensorMemory> outputs;
  std::function<void()> run;
};

class CpuDetector final : public Detector {
 public:
  CpuDetector(CpuNetwork network, const OptionalSpec& spec);

  std::string prepare() override;
  size_t capacity() const override { return 1; }
  void submit(const FrameView& frame) override;
  bool oldestIsDone() override { return true; }
  void collect(std::vector<Box>& candidates) override;
  StageTimes stageTimes() override { return times_; }
  void wake(WakeMode mode) override;
  void runBareNetwork() override { network_.run(); }
  void setMinScore(float score) override { decoder_.value().setMinScore(score); }

 private:
  const CpuNetwork network_;
  std::optional<Preprocessor> preprocessor_;
  std::optional<CpuDecoder> decoder_;
  StageTimes times_;
};

}  // namespace steadyframe

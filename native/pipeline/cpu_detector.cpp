#include "pipeline/cpu_detector.h"

#include <cstring>

namespace steadyframe {

CpuDetector::CpuDetector(CpuNetwork network, const OptionalSpec& spec) : network_(std::move(network)) {
  if (!spec) return;
  spec->checkInputs(network_.inputs);
  for (const auto& [tensor, bytes] : spec->constants) memcpy(network_.inputs[tensor].data, bytes.data(), bytes.size());
  preprocessor_.emplace(spec->input, network_.inputs[spec->imageTensor].data);
  decoder_.emplace(spec->output, network_.outputs);
}

std::string CpuDetector::prepare() {
  network_.run();
  if (decoder_) checkValues(decoder_->output());
  return {};
}

void CpuDetector::submit(const FrameView& frame) {
  const Nanos start = monotonicNow();
  if (preprocessor_) preprocessor_->run(frame);
  times_.pre = monotonicNow() - start;
  network_.run();
  times_.infer = monotonicNow() - start - times_.pre;
}

void CpuDetector::collect(std::vector<Box>& candidates) {
  const Nanos start = monotonicNow();
  if (decoder_) decoder_->run(candidates);
  times_.post = monotonicNow() - start;
}

void CpuDetector::wake(WakeMode mode) {
  // On a CPU a tiny wake-up needs no work, because the frame loop's spinning already keeps the core awake.
  if (mode == WakeMode::kWhole) network_.run();
}

}  // namespace steadyframe

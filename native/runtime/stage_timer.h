#pragma once

#include "pipeline/detector.h"
#include "runtime/resources.h"

namespace steadyframe {

// Times one frame's stages. The host's part of pre-processing uses the CPU clock, and the rest uses CUDA events.
class StageTimer {
 public:
  void start() { hostStart_ = monotonicNow(); }

  void hostWorkDone(cudaStream_t stream) {
    hostTime_ = monotonicNow() - hostStart_;
    record(begun_, stream);
  }

  void inputReady(cudaStream_t stream) { record(inputReady_, stream); }
  void networkDone(cudaStream_t stream) { record(networkDone_, stream); }
  void allDone(cudaStream_t stream) { record(allDone_, stream); }

  bool finished() const { return isComplete(allDone_); }

  StageTimes read() const {
    return {hostTime_ + timeBetween(begun_, inputReady_), timeBetween(inputReady_, networkDone_),
            timeBetween(networkDone_, allDone_)};
  }

 private:
  Nanos hostStart_ = 0;
  Nanos hostTime_ = 0;
  const Event begun_ = createEvent();
  const Event inputReady_ = createEvent();
  const Event networkDone_ = createEvent();
  const Event allDone_ = createEvent();
};

}  // namespace steadyframe

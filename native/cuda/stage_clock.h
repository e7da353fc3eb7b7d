#pragma once

#include "cuda/resources.h"
#include "loop/detector.h"

namespace steadyframe {

// Times one frame's stages: the host's share of the first by the host's clock, the rest by events on the stream.
class StageClock {
 public:
  void start() { hostStart_ = monotonicNow(); }

  void hostWorkDone(cudaStream_t stream) {
    hostTime_ = monotonicNow() - hostStart_;
    record(begun_, stream);
  }

  void inputReady(cudaStream_t stream) { record(inputReady_, stream); }
  void networkDone(cudaStream_t stream) { record(networkDone_, stream); }
  void allDone(cudaStream_t stream) { record(allDone_, stream); }

  bool finished() const { return hasHappened(allDone_); }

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

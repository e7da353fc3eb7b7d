#pragma once

#include <deque>
#include <functional>
#include <thread>

#include "loop/detector.h"

namespace steadyframe {

struct GpuBehaviour {
  Nanos network = 2 * kMillisecond;
  Nanos doze = 0;         // What work takes longer after a rest.
  bool deepDoze = false;  // Only a whole run ends the doze.
  bool hangs = false;
  bool fails = false;
};

// A simulation of a GPU's timing: it takes two frames at a time, works on them in the background and finds `boxes`.
class SimulatedGpu final : public Detector {
 public:
  explicit SimulatedGpu(std::function<GpuBehaviour()> behaviour, std::vector<Box> boxes = {})
      : behaviour_(std::move(behaviour)), boxes_(std::move(boxes)) {}

  std::string prepare() override { return {}; }
  size_t capacity() const override { return 2; }
  bool readsGpuFrames() const override { return true; }
  void submit(const FrameView&) override { runs_.push_back(startRun()); }
  bool oldestIsDone() override { return monotonicNow() >= runs_.front().end; }
  StageTimes stageTimes() override { return {0, collected_, 0}; }

  void collect(std::vector<Box>& candidates) override {
    candidates = boxes_;
    collected_ = runs_.front().length;
    runs_.pop_front();
  }

  void wake(WakeMode mode) override {
    if (mode == WakeMode::kWhole) return runBareNetwork();
    if (!behaviour_().deepDoze) busyUntil_ = monotonicNow();
  }

  void runBareNetwork() override {
    std::this_thread::sleep_for(std::chrono::nanoseconds(startRun().end - monotonicNow()));
  }

 private:
  static constexpr Nanos kDozesAfter = 15 * kMillisecond;

  struct Run {
    Nanos length;
    Nanos end;
  };

  Run startRun() {
    const GpuBehaviour behaviour = behaviour_();
    if (behaviour.fails) throw std::runtime_error("the simulated GPU failed");
    const Nanos start = std::max(monotonicNow(), busyUntil_);
    const Nanos doze = start - busyUntil_ > kDozesAfter ? behaviour.doze : 0;
    const Nanos length = behaviour.hangs ? 3600 * kSecond : behaviour.network + doze;
    busyUntil_ = start + length;
    return {length, busyUntil_};
  }

  const std::function<GpuBehaviour()> behaviour_;
  const std::vector<Box> boxes_;
  std::deque<Run> runs_;
  Nanos busyUntil_ = 0;
  Nanos collected_ = 0;
};

}  // namespace steadyframe

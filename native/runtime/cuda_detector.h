#pragma once

#include "runtime/frame_uploader.h"
#include "runtime/network_runner.h"
#include "runtime/stage_timer.h"

namespace steadyframe {

// The CUDA path: upload, one pre-processing kernel, the network, one decoding kernel. Only candidate boxes are copied
// back. Two frames can be in flight, so that one is uploaded while the network runs on the other.
class CudaDetector final : public Detector {
 public:
  CudaDetector(std::unique_ptr<GpuNetwork> network, const DetectorSpec& spec);
  ~CudaDetector() override { cudaDeviceSynchronize(); }

  std::string prepare() override;
  size_t capacity() const override { return kSlots; }
  bool readsGpuFrames() const override { return true; }
  void submit(const FrameView& frame) override;
  bool oldestIsDone() override { return slots_[oldest_].timer.finished(); }
  void collect(std::vector<Box>& candidates) override;
  StageTimes stageTimes() override { return slots_[collected_].timer.read(); }
  void wake(WakeMode mode) override;
  size_t standBy(Nanos until) override;
  void runBareNetwork() override { runner_.runToEnd(); }
  void setOptimisation(Optimisation optimisation) override;
  void setMinScore(float score) override { output_.setMinScore(score); }

 private:
  static constexpr size_t kSlots = 2;

  struct Slot {
    Slot(ThreadPool& pool) : uploader(pool) {}

    FrameUploader uploader;
    // The last upload, which a whole wake-up runs on. It is never a camera's buffer, which has been released by then.
    DeviceFrame frame;
    Sampling plan{};
    PinnedMemory boxes;
    PinnedMemory count;
    Event uploaded = createEvent(cudaEventDisableTiming);
    StageTimer timer;
  };

  bool uploadedRecently() const;
  void upload(const FrameView& frame, Slot& slot);
  void enqueue(const DeviceFrame& frame, const Sampling& plan, Slot& slot);
  void checkLastOutput() const;

  const DetectorSpec spec_;
  NetworkRunner runner_;
  BoundOutput output_;
  const Stream uploadStream_ = createStream();
  const DeviceMemory counters_ = allocateOnDevice(sizeof(DecodeCounters));
  ThreadPool pool_;
  Slot slots_[kSlots] = {pool_, pool_};
  size_t oldest_ = 0;
  size_t inFlight_ = 0;
  size_t collected_ = 0;
  uint64_t framesSinceUpload_ = 0;
  Optimisation optimisation_ = Optimisation::kGraph;
};

}  // namespace steadyframe

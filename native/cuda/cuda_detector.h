#pragma once

#include "cuda/frame_uploader.h"
#include "cuda/network_runner.h"
#include "cuda/stage_clock.h"

namespace steadyframe {

// The CUDA path: upload, one pre-processing kernel, the network, one decoding kernel. Only candidates come back.
// Two frames can be under way, so that one is uploaded while the network runs on the other.
class CudaDetector final : public Detector {
 public:
  CudaDetector(std::unique_ptr<GpuNetwork> network, const DetectorSpec& spec);
  ~CudaDetector() override { cudaDeviceSynchronize(); }

  std::string prepare() override;
  size_t capacity() const override { return kSlots; }
  bool readsGpuFrames() const override { return true; }
  void submit(const FrameView& frame) override;
  bool oldestIsDone() override { return slots_[oldest_].clock.finished(); }
  void collect(std::vector<Box>& candidates) override;
  StageTimes stageTimes() override { return slots_[collected_].clock.read(); }
  void wake(WakeMode mode) override;
  size_t standBy(Nanos until) override;
  void runBareNetwork() override { runner_.runToEnd(); }
  void limitRemedies(Remedy remedy) override;
  void setMinScore(float score) override { output_.setMinScore(score); }

 private:
  static constexpr size_t kSlots = 2;

  struct Slot {
    Slot(Crew& crew) : uploader(crew) {}

    FrameUploader uploader;
    // The last upload, which a whole wake-up runs on. Never a camera's own memory, which has gone back by then.
    DeviceFrame frame;
    Sampling plan{};
    PinnedMemory boxes;
    PinnedMemory count;
    Event uploaded = createEvent(cudaEventDisableTiming);
    StageClock clock;
  };

  bool uploadsLately() const;
  void upload(const FrameView& frame, Slot& slot);
  void enqueue(const DeviceFrame& frame, const Sampling& plan, Slot& slot);
  void checkLastOutput() const;

  const DetectorSpec spec_;
  NetworkRunner runner_;
  BoundOutput output_;
  const Stream uploadStream_ = createStream();
  const DeviceMemory tally_ = allocateOnDevice(sizeof(DecodeTally));
  Crew crew_;
  Slot slots_[kSlots] = {crew_, crew_};
  size_t oldest_ = 0;
  size_t underWay_ = 0;
  size_t collected_ = 0;
  uint64_t framesSinceUpload_ = 0;
  Remedy remedy_ = Remedy::kGraph;
};

}  // namespace steadyframe

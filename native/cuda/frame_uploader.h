#pragma once

#include "base/crew.h"
#include "cuda/kernels.h"
#include "cuda/resources.h"

namespace steadyframe {

// Brings one frame at a time from ordinary memory to the GPU. Its buffers grow only for a larger frame than any before.
class FrameUploader {
 public:
  explicit FrameUploader(Crew& crew);

  // Starts to copy the rows that `plan` reads into pinned memory. The frame is needed until the crew has finished.
  // An `urgent` frame, which an idle GPU waits for, is worth waking the helpers for.
  void stage(const FrameView& frame, const Sampling& plan, bool urgent);
  // Stages the last frame again, from its own copy, to wake the helpers and the memory.
  void restage();
  // Sends what was staged. The helpers may still be copying when this returns.
  DeviceFrame send(cudaStream_t stream);
  // Sends a little of the last frame again, to wake the link.
  void nudge(cudaStream_t stream);

  // The usual way, for the benchmark to compare with: new GPU memory, and the whole frame from pageable memory.
  DeviceFrame uploadPlainly(const FrameView& frame, cudaStream_t stream);
  void releasePlainUpload();

 private:
  void reserve(size_t bytes);
  void startCrew(bool urgent);
  void stagePart(size_t part);
  PartMark* marks() const { return reinterpret_cast<PartMark*>(marks_.get()); }

  Crew& crew_;
  RowSelection selection_;
  const PinnedMemory marks_ = allocatePinned(Crew::kParts * sizeof(PartMark));
  PinnedMemory pinned_;
  DeviceMemory device_;
  size_t capacity_ = 0;
  bool again_ = false;
  bool urgent_ = false;
  bool shared_ = false;
  DeviceMemory plainPlanes_[kMaxPlanes];
};

}  // namespace steadyframe

#pragma once

#include "base/thread_pool.h"
#include "runtime/kernels.h"
#include "runtime/resources.h"

namespace steadyframe {

// Uploads one frame at a time from CPU memory. Its buffers grow only when a frame is larger than all earlier ones.
class FrameUploader {
 public:
  explicit FrameUploader(ThreadPool& pool);

  // Starts copying the rows that `plan` reads into pinned memory. The frame must stay valid until the thread pool has
  // finished. `urgent` means that the GPU is idle and waiting, so the workers are woken.
  void stage(const FrameView& frame, const Sampling& plan, bool urgent);
  // Stages the last frame again from its own copy, to wake the workers and the memory.
  void restage();
  // Sends what was staged. The workers may still be copying when this returns.
  DeviceFrame send(cudaStream_t stream);
  // Uploads a small part of the last frame again, to wake the link to the GPU.
  void wakeLink(cudaStream_t stream);

  // The benchmark's baseline: allocates GPU memory and copies the whole frame from pageable memory.
  DeviceFrame uploadPageable(const FrameView& frame, cudaStream_t stream);
  void releasePageableUpload();

 private:
  void reserve(size_t bytes);
  void startCopy(bool urgent);
  void stagePart(size_t part);
  ReadyFlag* flags() const { return reinterpret_cast<ReadyFlag*>(flags_.get()); }

  ThreadPool& pool_;
  RowSelection selection_;
  const PinnedMemory flags_ = allocatePinned(ThreadPool::kParts * sizeof(ReadyFlag));
  PinnedMemory pinned_;
  DeviceMemory device_;
  size_t capacity_ = 0;
  bool restaging_ = false;
  bool urgent_ = false;
  bool parallel_ = false;
  DeviceMemory pageablePlanes_[kMaxPlanes];
};

}  // namespace steadyframe

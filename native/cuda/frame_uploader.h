#pragma once

#include "base/crew.h"
#include "cuda/kernels.h"
#include "cuda/resources.h"

namespace steadyframe {

// Brings one frame at a time from ordinary memory to the GPU. Its buffers grow only for a larger frame than any before.
class FrameUploader {
 public:
  // Sends only the rows that `plan` reads, through pinned memory. The frame is not needed once this returns.
  // An `urgent` frame, which an idle GPU waits for, is worth waking the crew for.
  DeviceFrame upload(const FrameView& frame, const Sampling& plan, Crew& crew, bool urgent, cudaStream_t stream);
  // Sends the last upload's bytes again, to wake the copy engine and the link.
  void repeat(size_t atMostBytes, cudaStream_t stream);

  // The usual way, for the benchmark to compare with: new GPU memory, and the whole frame from pageable memory.
  DeviceFrame uploadPlainly(const FrameView& frame, cudaStream_t stream);
  void releasePlainUpload();

 private:
  void reserve(size_t bytes);
  size_t firstRowOf(size_t part) const { return selection_.rowCount() * part / Crew::kParts; }

  RowSelection selection_;
  PinnedMemory pinned_;
  DeviceMemory device_;
  size_t capacity_ = 0;
  DeviceMemory plainPlanes_[kMaxPlanes];
};

}  // namespace steadyframe

#include "runtime/frame_uploader.h"

#include <algorithm>

namespace steadyframe {
namespace {

constexpr size_t kLinkWakeBytes = 128 << 10;
constexpr size_t kMinParallelBytes = 512 << 10;
// Enough for all of a 1080p RGBA frame, so that real cameras seldom need more than the warm-up allocated.
constexpr size_t kMinCapacity = 8 << 20;

}  // namespace

FrameUploader::FrameUploader(ThreadPool& pool) : pool_(pool) {
  std::fill_n(flags(), ThreadPool::kParts, ReadyFlag{});
}

void FrameUploader::reserve(size_t bytes) {
  if (bytes <= capacity_) return;
  capacity_ = std::max(bytes, kMinCapacity);
  pinned_ = allocatePinned(capacity_);
  device_ = allocateOnDevice(capacity_);
}

void FrameUploader::stage(const FrameView& frame, const Sampling& plan, bool urgent) {
  selection_.select(frame, plan.rows);
  reserve(selection_.bytes());
  restaging_ = false;
  startCopy(urgent);
}

void FrameUploader::restage() {
  restaging_ = true;
  startCopy(true);
}

void FrameUploader::startCopy(bool urgent) {
  urgent_ = urgent;
  parallel_ = urgent && pool_.workers() > 0 && selection_.bytes() >= kMinParallelBytes;
  pool_.start([this](size_t part) { stagePart(part); }, parallel_);
}

void FrameUploader::stagePart(size_t part) {
  const size_t firstRow = selection_.rowCount() * part / ThreadPool::kParts;
  const size_t endRow = selection_.rowCount() * (part + 1) / ThreadPool::kParts;
  if (part == 0) selection_.copyTables(pinned_.get());
  if (restaging_) {
    selection_.rewriteRows(firstRow, endRow, pinned_.get());
  } else {
    selection_.copyRows(firstRow, endRow, pinned_.get());
  }
  if (urgent_) flags()[part].set(part == 0 ? 0 : selection_.offsetOf(firstRow), selection_.offsetOf(endRow));
}

DeviceFrame FrameUploader::send(cudaStream_t stream) {
  // Any CUDA call may block on the kernel, so it may start early only if the workers can finish without this thread.
  if (!parallel_) pool_.finish();
  // The copy engine is slower to start than a kernel, but does not slow down a running network.
  if (urgent_) {
    launchFetch(flags(), ThreadPool::kParts, pinned_.get(), device_.get(), stream);
  } else {
    copyAsync(device_.get(), pinned_.get(), selection_.bytes(), stream);
  }

  DeviceFrame uploaded;
  for (int index = 0; index < selection_.planeCount(); ++index) {
    const RowSelection::PlaneLayout& plane = selection_.plane(index);
    uploaded.planes[index] = {device_.get() + plane.rowsOffset, plane.stride,
                              reinterpret_cast<const RowSelection::RowIndex*>(device_.get() + plane.tableOffset)};
  }
  return uploaded;
}

void FrameUploader::wakeLink(cudaStream_t stream) {
  copyAsync(device_.get(), pinned_.get(), std::min(kLinkWakeBytes, selection_.bytes()), stream);
}

DeviceFrame FrameUploader::uploadPageable(const FrameView& frame, cudaStream_t stream) {
  DeviceFrame uploaded;
  for (int index = 0; index < layoutOf(frame.format).planeCount; ++index) {
    const PlaneExtent extent = extentOf(frame.format, frame.size, index);
    const size_t stride = frame.planes[index].stride;
    const size_t bytes = stride * (extent.rows - 1) + extent.rowBytes;
    pageablePlanes_[index] = allocateOnDevice(bytes);
    copyAsync(pageablePlanes_[index].get(), frame.planes[index].data, bytes, stream);
    uploaded.planes[index] = {pageablePlanes_[index].get(), stride, nullptr};
  }
  return uploaded;
}

void FrameUploader::releasePageableUpload() {
  for (DeviceMemory& plane : pageablePlanes_) plane.reset();
}

}  // namespace steadyframe

#include "cuda/frame_uploader.h"

#include <algorithm>

namespace steadyframe {
namespace {

constexpr size_t kNudgeBytes = 128 << 10;
constexpr size_t kWorthSharing = 512 << 10;
// Enough for all of a 1080p RGBA frame, so that real cameras seldom need more than the warm-up allocated.
constexpr size_t kLeastCapacity = 8 << 20;

}  // namespace

FrameUploader::FrameUploader(Crew& crew) : crew_(crew) {
  std::fill_n(marks(), Crew::kParts, PartMark{});
}

void FrameUploader::reserve(size_t bytes) {
  if (bytes <= capacity_) return;
  capacity_ = std::max(bytes, kLeastCapacity);
  pinned_ = allocatePinned(capacity_);
  device_ = allocateOnDevice(capacity_);
}

void FrameUploader::stage(const FrameView& frame, const Sampling& plan, bool urgent) {
  selection_.select(frame, plan.rows);
  reserve(selection_.bytes());
  again_ = false;
  startCrew(urgent);
}

void FrameUploader::restage() {
  again_ = true;
  startCrew(true);
}

void FrameUploader::startCrew(bool urgent) {
  urgent_ = urgent;
  shared_ = urgent && crew_.helpers() > 0 && selection_.bytes() >= kWorthSharing;
  crew_.start([this](size_t part) { stagePart(part); }, shared_);
}

void FrameUploader::stagePart(size_t part) {
  const size_t firstRow = selection_.rowCount() * part / Crew::kParts;
  const size_t endRow = selection_.rowCount() * (part + 1) / Crew::kParts;
  if (part == 0) selection_.copyTables(pinned_.get());
  if (again_) {
    selection_.rewriteRows(firstRow, endRow, pinned_.get());
  } else {
    selection_.copyRows(firstRow, endRow, pinned_.get());
  }
  if (urgent_) marks()[part].set(part == 0 ? 0 : selection_.offsetOf(firstRow), selection_.offsetOf(endRow));
}

DeviceFrame FrameUploader::send(cudaStream_t stream) {
  // Any CUDA call may wait for the kernel, so it may start early only if the helpers can finish without this thread.
  if (!shared_) crew_.finish();
  // The copy engine is slower to start, but takes nothing from a network that is running.
  if (urgent_) {
    launchFetch(marks(), Crew::kParts, pinned_.get(), device_.get(), stream);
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

void FrameUploader::nudge(cudaStream_t stream) {
  copyAsync(device_.get(), pinned_.get(), std::min(kNudgeBytes, selection_.bytes()), stream);
}

DeviceFrame FrameUploader::uploadPlainly(const FrameView& frame, cudaStream_t stream) {
  DeviceFrame uploaded;
  for (int index = 0; index < layoutOf(frame.format).planeCount; ++index) {
    const PlaneExtent extent = extentOf(frame.format, frame.size, index);
    const size_t stride = frame.planes[index].stride;
    const size_t bytes = stride * (extent.rows - 1) + extent.rowBytes;
    plainPlanes_[index] = allocateOnDevice(bytes);
    copyAsync(plainPlanes_[index].get(), frame.planes[index].data, bytes, stream);
    uploaded.planes[index] = {plainPlanes_[index].get(), stride, nullptr};
  }
  return uploaded;
}

void FrameUploader::releasePlainUpload() {
  for (DeviceMemory& plane : plainPlanes_) plane.reset();
}

}  // namespace steadyframe

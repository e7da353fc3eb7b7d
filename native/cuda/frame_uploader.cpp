#include "cuda/frame_uploader.h"

#include <algorithm>

namespace steadyframe {
namespace {

// Each band travels to the GPU while the next is being copied into pinned memory.
constexpr size_t kBands = 4;
// Enough for all of a 1080p RGBA frame, so that real cameras seldom need more than the warm-up allocated.
constexpr size_t kLeastCapacity = 8 << 20;

}  // namespace

void FrameUploader::reserve(size_t bytes) {
  if (bytes <= capacity_) return;
  capacity_ = std::max(bytes, kLeastCapacity);
  pinned_ = allocatePinned(capacity_);
  device_ = allocateOnDevice(capacity_);
}

DeviceFrame FrameUploader::upload(const FrameView& frame, const Sampling& plan, cudaStream_t stream) {
  selection_.select(frame, plan.rows);
  reserve(selection_.bytes());
  selection_.copyTables(pinned_.get());
  size_t sent = 0;
  for (size_t band = 0; band < kBands; ++band) {
    const size_t end = selection_.rowCount() * (band + 1) / kBands;
    selection_.copyRows(selection_.rowCount() * band / kBands, end, pinned_.get());
    copyAsync(device_.get() + sent, pinned_.get() + sent, selection_.offsetOf(end) - sent, stream);
    sent = selection_.offsetOf(end);
  }

  DeviceFrame uploaded;
  for (int index = 0; index < layoutOf(frame.format).planeCount; ++index) {
    const RowSelection::PlaneLayout& plane = selection_.plane(index);
    uploaded.planes[index] = {device_.get() + plane.rowsOffset, plane.stride,
                              reinterpret_cast<const RowSelection::RowIndex*>(device_.get() + plane.tableOffset)};
  }
  return uploaded;
}

void FrameUploader::repeat(size_t atMostBytes, cudaStream_t stream) {
  copyAsync(device_.get(), pinned_.get(), std::min(atMostBytes, selection_.bytes()), stream);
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

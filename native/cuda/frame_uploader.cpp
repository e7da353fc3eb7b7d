#include "cuda/frame_uploader.h"

#include <algorithm>

namespace steadyframe {
namespace {

// Each band travels to the GPU while the next is being copied into pinned memory.
constexpr size_t kBands = 4;
constexpr size_t kWorthSharing = 512 << 10;
// Enough for all of a 1080p RGBA frame, so that real cameras seldom need more than the warm-up allocated.
constexpr size_t kLeastCapacity = 8 << 20;

}  // namespace

void FrameUploader::reserve(size_t bytes) {
  if (bytes <= capacity_) return;
  capacity_ = std::max(bytes, kLeastCapacity);
  pinned_ = allocatePinned(capacity_);
  device_ = allocateOnDevice(capacity_);
}

DeviceFrame FrameUploader::upload(const FrameView& frame, const Sampling& plan, Crew& crew, bool urgent,
                                  cudaStream_t stream) {
  selection_.select(frame, plan.rows);
  reserve(selection_.bytes());
  crew.start([this](size_t part) { selection_.copyRows(firstRowOf(part), firstRowOf(part + 1), pinned_.get()); },
             urgent && selection_.bytes() >= kWorthSharing);
  selection_.copyTables(pinned_.get());
  // No helper may still be reading the frame when a failure unwinds.
  const std::unique_ptr<Crew, void (*)(Crew*)> finishing(&crew, [](Crew* all) { all->finish(Crew::kParts); });
  const size_t bands = urgent ? kBands : 1;
  size_t sent = 0;
  for (size_t band = 1; band <= bands; ++band) {
    const size_t parts = Crew::kParts * band / bands;
    crew.finish(parts);
    const size_t end = selection_.offsetOf(firstRowOf(parts));
    copyAsync(device_.get() + sent, pinned_.get() + sent, end - sent, stream);
    sent = end;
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

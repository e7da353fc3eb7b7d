#pragma once

#include <gst/video/video.h>

#include <functional>

#include "capture/gst_handles.h"
#include "nvmm/module.h"

namespace steadyframe {

struct ZeroCopySpec {
  std::string module;
  // Asked for each frame. One that may not stay in GPU memory is copied out of its surface.
  std::function<bool()> mayLend;
};

// Makes frames of nvvidconv's RGBA surfaces, on the streaming thread. Failures are PipelineFaults of kind zero_copy.
class SurfaceReader {
 public:
  explicit SurfaceReader(const ZeroCopySpec& spec);

  // A frame in GPU memory keeps its buffer, and so its registration, also after the pipeline has gone.
  Frame read(GstSample* sample, Orientation orientation);

 private:
  struct Registration;

  Registration& registrationOf(GstBuffer* buffer, Size size);
  Frame copyOf(const RegisteredSurface& surface, GstVideoInfo& info, Orientation orientation);
  void resizeCopies(size_t bytes);

  const NvmmModule& module_;
  const std::function<bool()> mayLend_;
  Size size_;
  GstPtr<GstBufferPool> copies_;
};

// What `pack` does, for a frame that a SurfaceReader left in GPU memory.
void packSurface(const FrameView& frame, uint8_t* to);

}  // namespace steadyframe

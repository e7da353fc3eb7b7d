#pragma once

#include <mutex>

#include "capture/gst_handles.h"

namespace steadyframe {

// Passes JPEGs from another thread to an appsrc. JPEGs decode independently, so only the newest is kept for the
// decoder. It must outlive the pipeline.
class JpegFeed {
 public:
  void connect(GstElement* appsrc);
  // Returns true if this replaced an older JPEG.
  bool push(const void* bytes, size_t size);

 private:
  void deliver();

  std::mutex mutex_;
  GstPtr<GstElement> appsrc_;
  GstPtr<GstBuffer> waiting_;
  bool needsData_ = false;
};

}  // namespace steadyframe

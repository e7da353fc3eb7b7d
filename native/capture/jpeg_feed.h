#pragma once

#include <mutex>

#include "capture/gst_handles.h"

namespace steadyframe {

// Hands JPEGs from another thread to an appsrc. Each decodes on its own, so only the newest waits for the decoder.
// It outlives the pipeline.
class JpegFeed {
 public:
  void connect(GstElement* appsrc);
  // Returns whether an older one was dropped for it.
  bool push(const void* bytes, size_t size);

 private:
  void deliver();

  std::mutex mutex_;
  GstPtr<GstElement> appsrc_;
  GstPtr<GstBuffer> waiting_;
  bool wanted_ = false;
};

}  // namespace steadyframe

#pragma once

#include <atomic>

#include "base/clock.h"
#include "capture/gst_handles.h"

namespace steadyframe {

// Measures how long packets wait in a queue, one packet at a time. Timestamps are no use for this, because a camera's
// clock drifts and jumps, and some cameras start with a burst of stored video. It must outlive the pipeline.
class BacklogMonitor {
 public:
  void watch(GstElement* queue);

  // How long the packet that is being timed has waited.
  Nanos wait() const;
  Nanos lastArrival() const { return lastArrival_; }

 private:
  uint64_t entered_ = 0;
  uint64_t left_ = 0;
  std::atomic<Nanos> lastArrival_{0};
  std::atomic<uint64_t> timed_{0};
  std::atomic<Nanos> timedSince_{kNever};
};

}  // namespace steadyframe

#pragma once

#include <atomic>
#include <optional>

#include "base/clock.h"
#include "capture/gst_handles.h"

namespace steadyframe {

// Detects a truncated file, which GStreamer plays without an error. It must outlive the pipeline.
class TruncationDetector {
 public:
  // Call this for every element of a pipeline that reads a file.
  void watch(GstElement* element);

  // Call this at end-of-stream. If the video is shorter than its header states, it returns the fraction that was
  // present.
  std::optional<double> playedFraction(GstElement* pipeline) const;

 private:
  void watchAviHeader(GstElement* avidemux);
  void watchTrack(GstPad* track);

  std::atomic<Nanos> furthest_{0};
  std::atomic<double> aviFraction_{1};
};

}  // namespace steadyframe

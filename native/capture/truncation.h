#pragma once

#include <atomic>
#include <optional>

#include "base/clock.h"
#include "capture/gst_handles.h"

namespace steadyframe {

// GStreamer plays what there is of a file that was cut short, and says nothing. This notices. It outlives the pipeline.
class TruncationWatch {
 public:
  // To be shown every element of a pipeline that reads a file.
  void watch(GstElement* element);

  // At the end of the stream: for a video that is shorter than its header says, the share of it that was there.
  std::optional<double> shareLeft(GstElement* pipeline) const;

 private:
  void watchAviHeader(GstElement* avidemux);
  void watchTrack(GstPad* track);

  std::atomic<Nanos> furthest_{0};
  std::atomic<double> aviShare_{1};
};

}  // namespace steadyframe

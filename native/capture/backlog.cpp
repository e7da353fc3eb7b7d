#include "capture/backlog.h"

#include <algorithm>

namespace steadyframe {

void BacklogMonitor::watch(GstElement* queue) {
  const auto enter = +[](GstPad*, GstPadProbeInfo*, gpointer self) {
    BacklogMonitor& watch = *static_cast<BacklogMonitor*>(self);
    ++watch.entered_;
    watch.lastArrival_ = monotonicNow();
    if (watch.timedSince_ == kNever) {
      watch.timed_ = watch.entered_;
      watch.timedSince_ = watch.lastArrival_.load();
    }
    return GST_PAD_PROBE_OK;
  };
  const auto leave = +[](GstPad*, GstPadProbeInfo*, gpointer self) {
    BacklogMonitor& watch = *static_cast<BacklogMonitor*>(self);
    if (++watch.left_ == watch.timed_) watch.timedSince_ = kNever;
    return GST_PAD_PROBE_OK;
  };
  const auto data = static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST);
  gst_pad_add_probe(GstPtr<GstPad>(gst_element_get_static_pad(queue, "sink")).get(), data, enter, this, nullptr);
  gst_pad_add_probe(GstPtr<GstPad>(gst_element_get_static_pad(queue, "src")).get(), data, leave, this, nullptr);
}

Nanos BacklogMonitor::wait() const {
  return std::max<Nanos>(0, monotonicNow() - timedSince_);
}

}  // namespace steadyframe

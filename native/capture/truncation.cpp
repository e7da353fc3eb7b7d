#include "capture/truncation.h"

namespace steadyframe {
namespace {

// A last frame need not state its duration.
constexpr Nanos kSlack = kSecond;

// At end-of-stream jpegdec outputs a half-read image, filled with grey. It never delays a complete one until then.
void dropUnfinishedJpeg(GstElement* jpegdec) {
  const auto atEnd = +[](GstPad* input, GstPadProbeInfo* info, gpointer) {
    if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) != GST_EVENT_EOS) return GST_PAD_PROBE_OK;
    const GstPtr<GstPad> output(gst_element_get_static_pad(GST_PAD_PARENT(input), "src"));
    const auto drop = +[](GstPad*, GstPadProbeInfo*, gpointer) { return GST_PAD_PROBE_DROP; };
    gst_pad_add_probe(output.get(), GST_PAD_PROBE_TYPE_BUFFER, drop, nullptr, nullptr);
    return GST_PAD_PROBE_REMOVE;
  };
  const GstPtr<GstPad> input(gst_element_get_static_pad(jpegdec, "sink"));
  gst_pad_add_probe(input.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, atEnd, nullptr, nullptr);
}

}  // namespace

void TruncationDetector::watch(GstElement* element) {
  const std::string factory = factoryNameOf(GST_OBJECT(element));
  if (factory == "jpegdec") {
    dropUnfinishedJpeg(element);
  } else if (factory == "avidemux") {
    watchAviHeader(element);
  } else if (factory == "qtdemux" || factory == "matroskademux") {
    // Other containers state no length; GStreamer only estimates theirs.
    g_signal_connect(element, "pad-added",
                     G_CALLBACK(+[](GstElement*, GstPad* pad, TruncationDetector* self) { self->watchTrack(pad); }),
                     this);
  }
}

// avidemux recomputes the duration from the data present, so the size in the RIFF header is checked instead.
void TruncationDetector::watchAviHeader(GstElement* avidemux) {
  const auto compare = +[](GstPad* input, GstPadProbeInfo* info, gpointer self) {
    uint8_t size[4];
    gint64 present;
    if (info->offset == 0 && gst_buffer_extract(GST_PAD_PROBE_INFO_BUFFER(info), 4, size, 4) == 4 &&
        gst_pad_peer_query_duration(input, GST_FORMAT_BYTES, &present)) {
      // A writer that cannot seek back to the header leaves 0xffffffff there.
      const uint32_t stated = GST_READ_UINT32_LE(size);
      if (stated > present && stated != UINT32_MAX)
        static_cast<TruncationDetector*>(self)->aviFraction_ = 1.0 * present / stated;
    }
    return GST_PAD_PROBE_REMOVE;
  };
  const GstPtr<GstPad> input(gst_element_get_static_pad(avidemux, "sink"));
  gst_pad_add_probe(input.get(), GST_PAD_PROBE_TYPE_BUFFER, compare, this, nullptr);
}

// Every track is watched, because audio may continue after the last video frame.
void TruncationDetector::watchTrack(GstPad* track) {
  const auto advance = +[](GstPad*, GstPadProbeInfo* info, gpointer self) {
    const GstBuffer* const buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    const GstClockTime start = GST_BUFFER_PTS_IS_VALID(buffer) ? GST_BUFFER_PTS(buffer) : GST_BUFFER_DTS(buffer);
    if (!GST_CLOCK_TIME_IS_VALID(start)) return GST_PAD_PROBE_OK;
    const Nanos end = start + (GST_BUFFER_DURATION_IS_VALID(buffer) ? GST_BUFFER_DURATION(buffer) : 0);
    std::atomic<Nanos>& furthest = static_cast<TruncationDetector*>(self)->furthest_;
    if (end > furthest) furthest = end;
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(track, GST_PAD_PROBE_TYPE_BUFFER, advance, this, nullptr);
}

std::optional<double> TruncationDetector::playedFraction(GstElement* pipeline) const {
  if (aviFraction_ < 1) return aviFraction_;
  gint64 stated;
  if (furthest_ == 0 || !gst_element_query_duration(pipeline, GST_FORMAT_TIME, &stated)) return std::nullopt;
  if (stated <= furthest_ + kSlack) return std::nullopt;
  return 1.0 * furthest_ / stated;
}

}  // namespace steadyframe

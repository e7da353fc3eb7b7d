#include "capture/capture.h"

#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

#include <algorithm>
#include <utility>

#include "base/crash_report.h"
#include "capture/gst_frame.h"

namespace steadyframe {
namespace {

constexpr GstClockTime kPollInterval = 100 * GST_MSECOND;

PipelineSpec withSink(const CaptureSpec& capture) {
  // An appsink keeps each buffer until the next one comes, which would take one more of the few surfaces.
  ElementSpec sink = capture.zeroCopy ? ElementSpec{"fakesink", {{"signal-handoffs", "true"}}}
                                      : ElementSpec{"appsink", {{"caps", kFrameCaps}}};
  sink.properties.insert({{"enable-last-sample", "false"}, {"sync", "false"}});
  PipelineSpec spec = capture.pipeline;
  spec.elements.push_back(std::move(sink));
  return spec;
}

// GStreamer takes its streaming threads from a pool that all cameras share. Each posts a message as it starts work.
void tagStreamingThreads(GstElement* sink, uint32_t tag) {
  const auto onStatus = +[](GstBus*, GstMessage* message, gpointer data) {
    GstStreamStatusType status;
    gst_message_parse_stream_status(message, &status, nullptr);
    if (status == GST_STREAM_STATUS_TYPE_ENTER) tagThread(GPOINTER_TO_UINT(data));
  };
  const GstPtr<GstBus> bus(gst_element_get_bus(GST_ELEMENT_PARENT(sink)));
  gst_bus_enable_sync_message_emission(bus.get());
  g_signal_connect(bus.get(), "sync-message::stream-status", G_CALLBACK(onStatus), GUINT_TO_POINTER(tag));
}

}  // namespace

Capture::Capture(CaptureSpec spec, FrameSink onFrame, EventSink onEvent)
    : spec_(std::move(spec)), onFrame_(std::move(onFrame)), onEvent_(std::move(onEvent)), thread_([this] { run(); }) {}

Capture::~Capture() {
  stop();
  thread_.join();
}

void Capture::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  permitted_.notify();
}

void Capture::permitFrame() {
  ++permits_;
  permitted_.notify();
}

void Capture::fail(PipelineFault fault) {
  const std::lock_guard lock(mutex_);
  if (!feedFault_) feedFault_ = std::move(fault);
}

void Capture::run() {
  pthread_setname_np(pthread_self(), "capture");
  tagThread(spec_.threadTag);
  std::optional<Pipeline> pipeline;
  std::optional<CaptureEvent> ending;
  try {
    if (spec_.zeroCopy) surfaces_.emplace(*spec_.zeroCopy);
    play(pipeline.emplace(withSink(spec_)));
    if (!stopping_) ending.emplace(CaptureEvent{CaptureEvent::kEnded}).playedFraction = pipeline->playedFraction();
  } catch (const PipelineFault& fault) {
    ending.emplace(CaptureEvent{CaptureEvent::kFailed, {}, {}, fault});
    if (pipeline) ending->arrivingCodec = pipeline->codecArrivingSince(monotonicNow() - spec_.silenceTimeout / 2);
  }
  // Shutting a pipeline down can take seconds, so the event is sent first. No frame follows it.
  stop();
  // `position_` does not change after `stop`.
  const auto position = isRecording_ ? std::optional(std::max(position_, spec_.skipFrames)) : std::nullopt;
  if (ending) {
    ending->position = position;
    ending->hasOtherTracks = pipeline && pipeline->hasOtherRtspTracks();
    ending->receivedData = pipeline && pipeline->receivedData();
    onEvent_(std::move(*ending));
  }
  pipeline.reset();
  CaptureEvent closed{CaptureEvent::kClosed};
  if (!ending) closed.position = position;
  onEvent_(std::move(closed));
}

void Capture::play(Pipeline& pipeline) {
  pipeline_ = &pipeline;
  if (spec_.scene) feedTestScene(pipeline.first(), *spec_.scene);
  if (spec_.image) feedImage(pipeline.first(), spec_.image.get());
  if (spec_.sampler) spec_.sampler->watch(pipeline.last());
  if (spec_.takesJpegs) jpegs_.connect(pipeline.first());
  connectSink(pipeline.last());
  tagStreamingThreads(pipeline.last(), spec_.threadTag);

  deadline_ = monotonicNow() + spec_.firstFrameTimeout;
  const bool live = pipeline.setState(GST_STATE_PAUSED);
  isRecording_ = !live && pipeline.readsFile();
  // A live source sets its own pace, and waiting for its timestamps would only add delay.
  if (!live && !spec_.lockStep) pacer_.emplace(isRecording_);
  if (spec_.sampler) spec_.sampler->setLive(live);
  pipeline.setState(GST_STATE_PLAYING);

  for (bool ended = false; !ended && !stopping_;) {
    ended = pipeline.poll(kPollInterval);
    const std::lock_guard lock(mutex_);
    if (frameFault_) throw *frameFault_;
    if (feedFault_) throw *feedFault_;
    if (!ended && monotonicNow() > deadline_) throw PipelineFault("silence", "no frame came in time");
    if (pipeline.backlog() > spec_.silenceTimeout) throw PipelineFault("backlog", "decoding fell behind");
  }
  if (!stopping_ && pacer_) awaitTime(pacer_->end());
}

void Capture::connectSink(GstElement* sink) {
  if (surfaces_) {
    const auto handOff =
        +[](GstElement*, GstBuffer* buffer, GstPad* pad, Capture* self) { self->onSurface(buffer, pad); };
    g_signal_connect(sink, "handoff", G_CALLBACK(handOff), this);
  } else {
    GstAppSinkCallbacks callbacks{};
    callbacks.new_sample = [](GstAppSink* appsink, gpointer self) {
      return static_cast<Capture*>(self)->onSample(GST_ELEMENT(appsink));
    };
    gst_app_sink_set_callbacks(GST_APP_SINK(sink), &callbacks, this, nullptr);
  }

  const auto inspect = +[](GstPad*, GstPadProbeInfo* info, gpointer self) {
    if (info->type & GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM) {
      static_cast<Capture*>(self)->onSinkEvent(GST_PAD_PROBE_INFO_EVENT(info));
    } else if (GST_QUERY_TYPE(GST_PAD_PROBE_INFO_QUERY(info)) == GST_QUERY_ALLOCATION) {
      // Without this a decoder copies every frame, only to remove its padding.
      gst_query_add_allocation_meta(GST_PAD_PROBE_INFO_QUERY(info), GST_VIDEO_META_API_TYPE, nullptr);
      return GST_PAD_PROBE_HANDLED;
    }
    return GST_PAD_PROBE_OK;
  };
  const GstPtr<GstPad> pad(gst_element_get_static_pad(sink, "sink"));
  const int types = GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM;
  gst_pad_add_probe(pad.get(), static_cast<GstPadProbeType>(types), inspect, this, nullptr);
}

void Capture::onSinkEvent(GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) gst_event_copy_segment(event, &segment_);
  if (GST_EVENT_TYPE(event) != GST_EVENT_TAG) return;
  GstTagList* tags;
  gst_event_parse_tag(event, &tags);
  const gchar* orientation;
  if (gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &orientation)) {
    tagged_ = orientationFromTag(orientation);
  }
}

GstFlowReturn Capture::onSample(GstElement* appsink) {
  const Nanos arrival = monotonicNow();
  const GstPtr<GstSample> sample(gst_app_sink_pull_sample(GST_APP_SINK(appsink)));
  return sample ? take(sample.get(), arrival) : GST_FLOW_FLUSHING;
}

void Capture::onSurface(GstBuffer* buffer, GstPad* pad) {
  const Nanos arrival = monotonicNow();
  // This sink cannot reject a buffer, so more may arrive until the pipeline stops. Only this thread sets the fault.
  if (frameFault_ || stopping_) return;
  const GstPtr<GstCaps> caps(gst_pad_get_current_caps(pad));
  take(GstPtr<GstSample>(gst_sample_new(buffer, caps.get(), nullptr, nullptr)).get(), arrival);
}

GstFlowReturn Capture::take(GstSample* sample, Nanos arrival) {
  const GstBuffer* const buffer = gst_sample_get_buffer(sample);
  // A gap buffer is filler that an element generated, not a frame from the camera.
  if (GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && !spec_.lockStep) return GST_FLOW_OK;
  if (pacer_ && position_ > spec_.skipFrames) {
    const Nanos due = pacer_->advance(buffer, segment_);
    // A pause in a recording must not trigger the silence timeout.
    if (isRecording_) deadline_ = std::max(due, arrival) + spec_.silenceTimeout;
    awaitTime(due);
    arrival = monotonicNow();
  }
  try {
    const Orientation orientation = tagged_.turnedClockwise(spec_.rotateDegrees);
    Frame frame = surfaces_ ? surfaces_->read(sample, orientation) : mapSample(sample, orientation);
    const bool first = !std::exchange(reportedStreaming_, true);
    if (first) reportStreaming(*frame);
    if (first || spec_.lockStep) {
      awaitPermit();
      arrival = monotonicNow();
    }
    if (pacer_ && position_ <= spec_.skipFrames) pacer_->start(buffer, segment_);
    const std::lock_guard lock(mutex_);
    if (stopping_) return GST_FLOW_FLUSHING;
    deadline_ = arrival + spec_.silenceTimeout;
    if (position_++ < spec_.skipFrames && isRecording_) return GST_FLOW_OK;
    if (spec_.sampler) frame = spec_.sampler->onFrame(std::move(frame), gst_sample_get_buffer(sample), arrival);
    onFrame_(std::move(frame), arrival);
    return GST_FLOW_OK;
  } catch (const PipelineFault& fault) {
    const std::lock_guard lock(mutex_);
    frameFault_ = fault;
    return GST_FLOW_FLUSHING;
  }
}

void Capture::reportStreaming(const FrameView& frame) {
  const std::lock_guard lock(mutex_);
  if (!stopping_) onEvent_({CaptureEvent::kStreaming, frame.uprightSize(), pipeline_->decoder()});
}

void Capture::awaitTime(Nanos due) {
  for (Notifier::Epoch epoch = permitted_.epoch(); monotonicNow() < due && !stopping_; epoch = permitted_.epoch()) {
    permitted_.sleep(epoch, due);
  }
}

void Capture::awaitPermit() {
  deadline_ = kNever;
  for (Notifier::Epoch epoch = permitted_.epoch(); permits_ == 0 && !stopping_; epoch = permitted_.epoch()) {
    permitted_.sleep(epoch);
  }
  --permits_;
}

}  // namespace steadyframe

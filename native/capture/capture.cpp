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
// A longer backlog is cleared as fast as it decodes, even if tracks are lost.
constexpr Nanos kMaxHoldInBurst = 2500 * kMillisecond;

// Returns 0 if the buffer has no timestamp.
Nanos ageOf(const GstBuffer* buffer, const GstSegment& segment, GstElement* element) {
  const GstClockTime then = runningTimeOf(buffer, segment), now = runningTimeOf(element);
  return GST_CLOCK_TIME_IS_VALID(then) && GST_CLOCK_TIME_IS_VALID(now) ? GST_CLOCK_DIFF(then, now) : 0;
}

void advanceTo(FrameTiming& timing, Nanos arrival) {
  if (timing.decode) *timing.decode += arrival - timing.arrival;
  timing.arrival = arrival;
}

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

Capture::Capture(CaptureSpec spec, FrameFilter wants, FrameSink onFrame, EventSink onEvent)
    : spec_(std::move(spec)),
      wants_(std::move(wants)),
      onFrame_(std::move(onFrame)),
      onEvent_(std::move(onEvent)),
      thread_([this] { run(); }) {}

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
  if (surfaces_) surfaces_->awaitDecoderSurfaces();
  pipeline.reset();
  CaptureEvent closed{CaptureEvent::kClosed};
  if (!ending) closed.position = position;
  onEvent_(std::move(closed));
}

void Capture::play(Pipeline& pipeline) {
  pipeline_ = &pipeline;
  if (spec_.scene) feedTestScene(pipeline.first(), *spec_.scene);
  if (spec_.image) feedImage(pipeline.first(), spec_.image.get());
  if (spec_.takesJpegs) {
    jpegs_.connect(pipeline.first());
    timer_.useCaptureTimes();
  }
  if (spec_.sampler) spec_.sampler->reset();
  if (spec_.tap) spec_.tap->reset();
  pipeline.forEachElement([this](GstElement* element) {
    timer_.watch(element);
    if (spec_.sampler) spec_.sampler->watch(element);
    if (spec_.tap) spec_.tap->watch(element);
  });
  connectSink(pipeline.last());
  tagStreamingThreads(pipeline.last(), spec_.threadTag);

  deadline_ = monotonicNow() + spec_.firstFrameTimeout;
  isLive_ = pipeline.setState(GST_STATE_PAUSED);
  isRecording_ = !isLive_ && pipeline.readsFile();
  // A live source sets its own pace, and waiting for its timestamps would only add delay.
  if (!isLive_ && !spec_.lockStep) pacer_.emplace(isRecording_);
  timer_.setLive(isLive_);
  if (spec_.sampler) spec_.sampler->setLive(isLive_);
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

  addProbe(sink, "sink", GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, [](GstPad*, GstPadProbeInfo* info) {
    if (GST_QUERY_TYPE(GST_PAD_PROBE_INFO_QUERY(info)) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
    // Without this a decoder copies every frame, only to remove its padding.
    gst_query_add_allocation_meta(GST_PAD_PROBE_INFO_QUERY(info), GST_VIDEO_META_API_TYPE, nullptr);
    return GST_PAD_PROBE_HANDLED;
  });
  GstElement* const converter = pipeline_->converter();
  addProbe(converter, "sink", GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [this](GstPad*, GstPadProbeInfo* info) {
    onEvent(GST_PAD_PROBE_INFO_EVENT(info));
    return GST_PAD_PROBE_OK;
  });
  addProbe(converter, "sink", GST_PAD_PROBE_TYPE_BUFFER, [this, converter](GstPad*, GstPadProbeInfo* info) {
    return admit(converter, GST_PAD_PROBE_INFO_BUFFER(info)) ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
  });
}

void Capture::onEvent(GstEvent* event) {
  if (const std::optional<Size> size = sizeInCapsEvent(event)) {
    const bool changed = size_ && (size->width != size_->width || size->height != size_->height);
    size_ = size;
    const std::lock_guard lock(mutex_);
    if (changed && spec_.fixedSize) frameFault_.emplace("resized", "the stream has changed its size");
  }
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) gst_event_copy_segment(event, &segment_);
  if (GST_EVENT_TYPE(event) != GST_EVENT_TAG) return;
  GstTagList* tags;
  gst_event_parse_tag(event, &tags);
  const gchar* orientation;
  if (gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &orientation)) {
    tagged_ = orientationFromTag(orientation);
  }
}

// Returns whether the frame goes on to the converter.
bool Capture::admit(GstElement* converter, const GstBuffer* decoded) {
  // Only this thread sets the fault. A gap buffer is filler that an element generated, not a frame from the camera.
  if (frameFault_ || (GST_BUFFER_FLAG_IS_SET(decoded, GST_BUFFER_FLAG_GAP) && !spec_.lockStep)) return false;
  timing_ = timer_.timingOf(decoded, ageOf(decoded, segment_, converter));
  // These frames are paced after their permit. The first may come before the pipeline plays.
  const bool needsPermit = !reportedStreaming_ || spec_.lockStep;
  if (!needsPermit && !isLive_) pace(decoded);
  isSample_ = spec_.sampler && spec_.sampler->wants(decoded, timing_.arrival);
  const bool isTapped = spec_.tap && spec_.tap->wants(decoded, timing_.time);
  if (needsPermit) return true;

  const Nanos received = timing_.arrival - timing_.decode.value_or(0);
  const bool playedBefore = isRecording_ && position_ < spec_.skipFrames;
  if (!playedBefore && (wants_(timing_.time, received + kMaxHoldInBurst) || isSample_ || isTapped)) {
    advanceTo(timing_, monotonicNow());
    return true;
  }
  // The wake-up is planned for the moment at which a converted frame would arrive.
  deliver(nullptr, monotonicNow() + conversionTime_);
  return false;
}

// A source that is not live is decoded ahead, and its frames are timed as if each had come when it is due.
void Capture::pace(const GstBuffer* decoded) {
  if (timing_.decode) timing_.decode = std::min(*timing_.decode, timing_.arrival - lastDelivery_);
  Nanos due = monotonicNow();
  if (pacer_ && position_ > spec_.skipFrames) {
    due = pacer_->advance(decoded, segment_);
    // A pause in a recording must not trigger the silence timeout.
    if (isRecording_) deadline_ = std::max(due, timing_.arrival) + spec_.silenceTimeout;
    awaitTime(due);
  } else if (pacer_) {
    pacer_->start(decoded, segment_);
    if (!isRecording_ && pipeline_->readsTimestamps()) streamClock_.emplace();
  }
  timing_.arrival = monotonicNow();
  if (streamClock_) {
    const StreamClock::Position position = streamClock_->observe(due, timing_.arrival);
    due = position.time;
    timing_.lag = position.lag;
  } else if (!isRecording_ && !spec_.scene && !spec_.image) {
    // Its timestamps come from a nominal frame rate, which the sender need not keep.
    due = timing_.arrival;
  }
  timing_.time = spec_.lockStep ? recordingTime_.advance(decoded, segment_) : due;
  timing_.origin = due - timing_.decode.value_or(0);
}

GstFlowReturn Capture::onSample(GstElement* appsink) {
  const GstPtr<GstSample> sample(gst_app_sink_pull_sample(GST_APP_SINK(appsink)));
  return sample ? take(sample.get()) : GST_FLOW_FLUSHING;
}

void Capture::onSurface(GstBuffer* buffer, GstPad* pad) {
  // This sink cannot reject a buffer, so more may arrive until the pipeline stops.
  if (stopping_) return;
  const GstPtr<GstCaps> caps(gst_pad_get_current_caps(pad));
  take(GstPtr<GstSample>(gst_sample_new(buffer, caps.get(), nullptr, nullptr)).get());
}

GstFlowReturn Capture::take(GstSample* sample) {
  Nanos arrival = monotonicNow();
  conversionTime_ = reportedStreaming_ ? arrival - timing_.arrival : 0;
  try {
    const Orientation orientation = tagged_.turnedClockwise(spec_.rotateDegrees);
    Frame frame = surfaces_ ? surfaces_->read(sample, orientation) : mapSample(sample, orientation);
    const bool first = !std::exchange(reportedStreaming_, true);
    if (first) reportStreaming(*frame);
    if (first || spec_.lockStep) {
      awaitPermit();
      if (!isLive_) pace(gst_sample_get_buffer(sample));
      arrival = monotonicNow();
    }
    if (!deliver(std::move(frame), arrival)) return GST_FLOW_FLUSHING;
    // A source that is not live goes straight on to decode its next frame, and the frame loop may need this core.
    if (pacer_) std::this_thread::yield();
    return GST_FLOW_OK;
  } catch (const PipelineFault& fault) {
    const std::lock_guard lock(mutex_);
    frameFault_ = fault;
    return GST_FLOW_FLUSHING;
  }
}

// Returns false once the capture is stopping.
bool Capture::deliver(Frame frame, Nanos arrival) {
  advanceTo(timing_, arrival);
  lastDelivery_ = monotonicNow();
  const std::lock_guard lock(mutex_);
  if (stopping_) return false;
  deadline_ = arrival + spec_.silenceTimeout;
  if (position_++ < spec_.skipFrames && isRecording_) return true;
  const Frame tapped = spec_.tap ? frame : nullptr;
  onFrame_(isSample_ ? spec_.sampler->sample(std::move(frame), arrival) : std::move(frame), timing_);
  if (tapped) spec_.tap->onFrame(tapped, timing_.time);
  return true;
}

void Capture::reportStreaming(const FrameView& frame) {
  CaptureEvent event{CaptureEvent::kStreaming, frame.uprightSize(), pipeline_->decoder()};
  gint64 duration;
  if (spec_.lockStep && gst_element_query_duration(pipeline_->converter(), GST_FORMAT_TIME, &duration) &&
      duration > 0) {
    event.duration = duration;
  }
  const std::lock_guard lock(mutex_);
  if (!stopping_) onEvent_(std::move(event));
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

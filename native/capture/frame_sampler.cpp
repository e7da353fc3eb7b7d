#include "capture/frame_sampler.h"

#include <cstring>

#include "base/background_thread.h"
#include "capture/surface_reader.h"

namespace steadyframe {
namespace {

// Hashing reads every byte, so it is done less often.
constexpr int kIntervalsPerHash = 4;
// Each camera queues at most one task.
constexpr size_t kMaxTasks = 128;

// Never stopped: an exit must not wait for it.
BackgroundThread& measuringThread() {
  static BackgroundThread* const thread = new BackgroundThread("blind-check", kMaxTasks);
  return *thread;
}

}  // namespace

void FrameSampler::watch(GstElement* sink) {
  measuringThread();
  hasDeltaFrames_ = false;
  keyFrameTime_ = kNoKeyFrame;
  GstBin* const pipeline = GST_BIN(GST_ELEMENT_PARENT(sink));
  const auto onAdded = +[](GstBin*, GstBin*, GstElement* element, FrameSampler* self) { self->watchElement(element); };
  g_signal_connect(pipeline, "deep-element-added", G_CALLBACK(onAdded), this);

  GstIterator* const present = gst_bin_iterate_recurse(pipeline);
  const auto onPresent = +[](const GValue* element, gpointer self) {
    static_cast<FrameSampler*>(self)->watchElement(GST_ELEMENT(g_value_get_object(element)));
  };
  gst_iterator_foreach(present, onPresent, this);
  gst_iterator_free(present);
}

// A decoder's output does not mark key frames, so their timestamps are recorded at its input.
void FrameSampler::watchElement(GstElement* element) {
  const char* const category = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  if (!category || !strstr(category, "Decoder") || strstr(category, "Bin") || strstr(category, "Audio")) return;
  const GstPtr<GstPad> input(gst_element_get_static_pad(element, "sink"));
  if (!input) return;
  const auto note = +[](GstPad*, GstPadProbeInfo* info, gpointer sampler) {
    FrameSampler& self = *static_cast<FrameSampler*>(sampler);
    const GstBuffer* const encoded = GST_PAD_PROBE_INFO_BUFFER(info);
    if (GST_BUFFER_FLAG_IS_SET(encoded, GST_BUFFER_FLAG_DELTA_UNIT)) {
      self.hasDeltaFrames_ = true;
    } else if (self.keyFrameTime_ == kNoKeyFrame) {
      self.keyFrameTime_ = GST_BUFFER_PTS_IS_VALID(encoded) ? GST_BUFFER_PTS(encoded) : 0;
    }
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(input.get(), GST_PAD_PROBE_TYPE_BUFFER, note, this, nullptr);
}

bool FrameSampler::isKeyFrame(GstBuffer* decoded) {
  const GstClockTime awaited = keyFrameTime_;
  const bool hasCome = awaited != kNoKeyFrame && GST_BUFFER_PTS(decoded) >= awaited;
  if (hasCome) keyFrameTime_ = kNoKeyFrame;
  return hasCome || !hasDeltaFrames_;
}

Frame FrameSampler::onFrame(Frame frame, GstBuffer* buffer, Nanos now) {
  const bool keyFrame = isKeyFrame(buffer) && now >= nextKeyFrame_;
  // One frame at a time, so that a camera's pool is never short of more than one buffer.
  if ((!keyFrame && now < nextSample_) || busy_.exchange(true)) return frame;
  nextSample_ = now + interval_;
  if (keyFrame) nextKeyFrame_ = now + kIntervalsPerHash * interval_;

  const FrameView* const view = frame.get();
  auto onReleased = [self = shared_from_this(), frame = std::move(frame), now, keyFrame](const FrameView*) mutable {
    auto task = [self, frame = std::move(frame), now, keyFrame]() mutable {
      self->measure(*frame, now, keyFrame);
      frame.reset();
      self->busy_ = false;
    };
    if (!measuringThread().post(BackgroundThread::QueueEnd::kBack, std::move(task))) self->busy_ = false;
  };
  return Frame(view, std::move(onReleased));
}

void FrameSampler::measure(const FrameView& frame, Nanos at, bool keyFrame) {
  FrameView readable = frame;
  if (frame.onGpu()) {
    try {
      copy_.resize(packedBytes(frame.format, frame.size));
      packSurface(frame, copy_.data());
    } catch (const std::exception&) {
      // An unreadable surface does not mean that the camera is blind.
      return;
    }
    readable = packedView(frame, copy_.data());
    readable.gpuPixels = {};
  }
  const BrightnessGrid grid = brightnessGridOf(readable);
  const auto hash = keyFrame ? std::optional(hashOf(readable)) : std::nullopt;
  samples_.push({at, live_, keyFrame, features_.detect(grid), changes_.detect(grid, hash)});
}

}  // namespace steadyframe

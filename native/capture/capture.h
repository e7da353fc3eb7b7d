#pragma once

#include <functional>
#include <optional>
#include <thread>

#include "base/doorbell.h"
#include "capture/frame_sampler.h"
#include "capture/jpeg_feed.h"
#include "capture/pacer.h"
#include "capture/picture_source.h"
#include "capture/pipeline.h"
#include "capture/scene_source.h"
#include "capture/surface_reader.h"

namespace steadyframe {

struct CaptureSpec {
  PipelineSpec pipeline;  // Without its sink.
  std::optional<SceneSpec> scene;
  int rotateDegrees = 0;
  Nanos firstFrameTimeout = 0;
  Nanos silenceTimeout = 0;
  // Each frame waits for `permitFrame`, rather than for its time, so that none is lost. Otherwise only the first
  // waits, so that no result can overtake the news that the camera is streaming.
  bool lockStep = false;
  // For a pipeline that ends in nvvidconv's RGBA surfaces.
  std::optional<ZeroCopySpec> zeroCopy{};
  uint32_t threadTag = 0;                // Names the camera in a crash report.
  std::shared_ptr<GstSample> picture{};  // What the first element, an appsrc, plays.
  std::shared_ptr<FrameSampler> sampler{};
  // The first element is an appsrc, which `pushJpeg` feeds.
  bool takesJpegs = false;
  // Frames at the start of a recording that an earlier capture has played.
  size_t skipFrames = 0;
};

struct CaptureEvent {
  // In this order: perhaps kStreaming, then kEnded or kFailed unless it was stopped, and last kClosed.
  enum Type { kStreaming, kEnded, kFailed, kClosed } type;
  Size size{};
  std::string decoder{};
  std::optional<PipelineFault> fault{};
  bool sourceGaveData = false;
  std::optional<double> shareLeft{};  // Of a video that was cut short.
  std::string arrivingCodec{};        // With a fault: the stated codec of RTSP video that was still arriving.
  bool hasOtherTracks = false;        // Of an RTSP camera, besides its video.
  std::optional<size_t> position{};  // Of a recording, given once, at the end: how many of its frames have been played.
};

// One life of a camera's pipeline, on a thread of its own. Whether to build another is the caller's decision.
class Capture {
 public:
  // Both are called on other threads, and must not block.
  using FrameSink = std::function<void(Frame, Nanos arrival)>;
  using EventSink = std::function<void(CaptureEvent)>;

  Capture(CaptureSpec spec, FrameSink onFrame, EventSink onEvent);
  ~Capture();

  void permitFrame();
  // Returns whether an older one, which was still waiting for the decoder, was dropped for it.
  bool pushJpeg(const void* bytes, size_t size) { return jpegs_.push(bytes, size); }
  // Ends the capture with a fault of whatever feeds it.
  void fail(PipelineFault fault);
  void stop();

 private:
  void run();
  void play(Pipeline& pipeline);
  void connectSink(GstElement* sink);
  void onSinkEvent(GstEvent* event);
  GstFlowReturn onSample(GstElement* appsink);
  void onSurface(GstBuffer* buffer, GstPad* pad);
  GstFlowReturn take(GstSample* sample, Nanos arrival);
  void announce(const FrameView& frame);
  void awaitPermit();
  void awaitTime(Nanos due);

  const CaptureSpec spec_;
  const FrameSink onFrame_;
  const EventSink onEvent_;

  JpegFeed jpegs_;
  bool isRecording_ = false;

  // While the pipeline plays, the streaming thread alone uses these.
  const Pipeline* pipeline_ = nullptr;
  std::optional<Pacer> pacer_;
  GstSegment segment_{};
  Orientation tagged_;
  bool announced_ = false;
  std::optional<SurfaceReader> surfaces_;

  std::mutex mutex_;
  std::optional<PipelineFault> frameFault_;
  std::optional<PipelineFault> feedFault_;
  size_t position_ = 0;
  std::atomic<Nanos> deadline_{kNever};
  std::atomic<int> permits_{0};
  std::atomic<bool> stopping_{false};
  Doorbell permitted_;
  std::thread thread_;
};

}  // namespace steadyframe

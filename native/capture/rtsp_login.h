#pragma once

#include <gst/rtsp/gstrtspmessage.h>

#include <atomic>
#include <utility>

#include "base/clock.h"
#include "capture/digest.h"

namespace steadyframe {

// Makes up for two faults of rtspsrc. It repeats a refused login eight times, which locks a camera's account; this
// allows one try for each request. And it knows only plain MD5 digests; this answers the others in its place.
// It outlives the pipeline.
class RtspLogin {
 public:
  // Must come before the process's first rtspsrc is made, which looks for extensions only once.
  static void registerExtension();

  void watch(GstElement* rtspsrc);
  // To be called often. rtspsrc's own keep-alives cannot be signed, so while this signs, it also sends those.
  void keepAlive();
  // Whether the camera's last challenge held neither Basic nor a digest that can be answered.
  bool isUnsupported() const { return unsupported_; }

 private:
  void beforeSend(GstRTSPMessage* request);
  void afterSend(GstRTSPMessage* request, GstRTSPMessage* response);
  void onChallenge(GstRTSPMessage* response);

  GstElement* rtspsrc_ = nullptr;
  std::optional<Credentials> credentials_;

  // rtspsrc sends one request at a time, and these are used only then.
  std::pair<GstRTSPMethod, std::string> refusedRequest_{};
  std::optional<DigestChallenge> challenge_;
  unsigned count_ = 0;
  bool offersGetParameter_ = false;
  GstRTSPMethod keepAliveMethod_ = GST_RTSP_GET_PARAMETER;

  std::atomic<Nanos> keepAliveInterval_{30 * kSecond};
  std::atomic<Nanos> nextKeepAlive_{kNever};
  std::atomic<bool> unsupported_{false};
};

}  // namespace steadyframe

#pragma once

#include <gio/gio.h>

#include <mutex>
#include <vector>

#include "capture/rtsp_login.h"

namespace steadyframe {

struct RtspSpec {
  // PEM certificates: the camera's own, or its authority's.
  std::vector<std::string> trusted;
  bool allTracks = false;
};

// Tells rtspsrc which track to ask for and which certificate to accept, and notes what it leaves out of its errors.
// It outlives the pipeline.
class RtspSource {
 public:
  void watch(GstElement* rtspsrc, RtspSpec spec);
  void keepAlive() { login_.keepAlive(); }

  // The codec that the camera states for its video, such as H264. Empty until it has.
  std::string codec() const;
  bool hasOtherTracks() const;
  // The kind of fault behind an error of the pipeline, or null if the error tells it.
  const char* faultKind() const;

 private:
  bool selectTrack(guint number, const GstCaps* caps);
  bool acceptCertificate(GTlsConnection* connection, GTlsCertificate* certificate);

  RtspLogin login_;
  RtspSpec spec_;
  mutable std::mutex mutex_;
  bool hasOtherTracks_ = false;
  std::optional<guint> videoTrack_;
  std::string codec_;
  bool refusedCertificate_ = false;
};

}  // namespace steadyframe

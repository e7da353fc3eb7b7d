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

// Tells rtspsrc which track to request and which certificate to accept, and records details that its errors omit. It
// must outlive the pipeline.
class RtspSource {
 public:
  void watch(GstElement* rtspsrc, RtspSpec spec);
  void keepAlive() { login_.keepAlive(); }

  // The video codec from the camera's SDP, such as H264. Empty until that has arrived.
  std::string codec() const;
  bool hasOtherTracks() const;
  // The kind of fault that caused a pipeline error, or null if the error itself is specific enough.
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

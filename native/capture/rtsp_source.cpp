#include "capture/rtsp_source.h"

#include <algorithm>

#include "capture/gst_handles.h"

namespace steadyframe {

void RtspSource::watch(GstElement* rtspsrc, RtspSpec spec) {
  spec_ = std::move(spec);
  login_.watch(rtspsrc);
  const auto select = +[](GstElement*, guint number, GstCaps* caps, RtspSource* self) -> gboolean {
    return self->selectTrack(number, caps);
  };
  const auto accept = +[](GstElement*, GTlsConnection* connection, GTlsCertificate* certificate, GTlsCertificateFlags,
                          RtspSource* self) -> gboolean { return self->acceptCertificate(connection, certificate); };
  g_signal_connect(rtspsrc, "select-stream", G_CALLBACK(select), this);
  g_signal_connect(rtspsrc, "accept-certificate", G_CALLBACK(accept), this);
}

// By default only the first video track is set up. Other tracks use bandwidth, and a failure in one stops the stream.
bool RtspSource::selectTrack(guint number, const GstCaps* caps) {
  const GstStructure* const track = gst_caps_get_structure(caps, 0);
  const std::lock_guard lock(mutex_);
  if (!videoTrack_ && g_strcmp0(gst_structure_get_string(track, "media"), "video") == 0) {
    videoTrack_ = number;
    const char* const codec = gst_structure_get_string(track, "encoding-name");
    codec_ = codec ? codec : "the stated codec";
  }
  if (videoTrack_ != number) hasOtherTracks_ = true;
  return videoTrack_ == number || spec_.allTracks;
}

// Called only for a certificate that the system does not trust. A pinned camera certificate is accepted regardless of
// its name and dates, because it seldom names the address in use.
bool RtspSource::acceptCertificate(GTlsConnection* connection, GTlsCertificate* certificate) {
  GSocketConnectable* const host = g_tls_client_connection_get_server_identity(G_TLS_CLIENT_CONNECTION(connection));
  const bool accepted = std::any_of(spec_.trusted.begin(), spec_.trusted.end(), [&](const std::string& pem) {
    const std::unique_ptr<GTlsCertificate, void (*)(gpointer)> trusted(
        g_tls_certificate_new_from_pem(pem.c_str(), -1, nullptr), g_object_unref);
    return trusted && (g_tls_certificate_is_same(certificate, trusted.get()) ||
                       g_tls_certificate_verify(certificate, host, trusted.get()) == 0);
  });
  const std::lock_guard lock(mutex_);
  refusedCertificate_ = !accepted;
  return accepted;
}

std::string RtspSource::codec() const {
  const std::lock_guard lock(mutex_);
  return codec_;
}

bool RtspSource::hasOtherTracks() const {
  const std::lock_guard lock(mutex_);
  return videoTrack_ && hasOtherTracks_;
}

const char* RtspSource::faultKind() const {
  const std::lock_guard lock(mutex_);
  if (refusedCertificate_) return "certificate";
  if (login_.isUnsupported()) return "unknown_login";
  return hasOtherTracks_ && !videoTrack_ ? "no_video" : nullptr;
}

}  // namespace steadyframe

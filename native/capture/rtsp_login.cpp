#include "capture/rtsp_login.h"

#include <gst/rtsp/gstrtspmessage.h>

#include <utility>

#include "capture/gst_handles.h"

namespace steadyframe {
namespace {

struct Login {
  GstPtr<gchar> password;
  std::pair<GstRTSPMethod, std::string> lastRequest{};
};

// Without a password rtspsrc reports the refusal. It reads the property on this thread, once the reply has come.
gboolean beforeSend(GstElement* rtspsrc, GstRTSPMessage* message, Login* login) {
  const std::pair request(message->type_data.request.method, std::string(message->type_data.request.uri));
  const bool repeated = std::exchange(login->lastRequest, request) == request;
  // Keep-alives follow PLAY without this signal, and may be challenged too.
  const bool withheld = repeated && request.first != GST_RTSP_PLAY;
  g_object_set(rtspsrc, "user-pw", withheld ? nullptr : login->password.get(), nullptr);
  return TRUE;
}

}  // namespace

void limitLogins(GstElement* rtspsrc) {
  gchar* password;
  g_object_get(rtspsrc, "user-pw", &password, nullptr);
  const auto forget = +[](gpointer login, GClosure*) { delete static_cast<Login*>(login); };
  g_signal_connect_data(rtspsrc, "before-send", G_CALLBACK(beforeSend), new Login{GstPtr<gchar>(password)}, forget, {});
}

}  // namespace steadyframe

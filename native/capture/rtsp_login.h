#pragma once

#include <gst/gst.h>

namespace steadyframe {

// rtspsrc answers a refusal with its `user-pw` eight times running, which is enough to lock a camera's account.
// This lets it answer once for each request.
void limitLogins(GstElement* rtspsrc);

}  // namespace steadyframe

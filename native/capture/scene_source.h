#pragma once

#include "capture/gst_handles.h"
#include "image/frame.h"

namespace steadyframe {

struct SceneSpec {
  Size size;
  double fps = 0;
};

// Makes an appsrc play the test scene, for as long as the element lives.
void feedTestScene(GstElement* appsrc, const SceneSpec& spec);

}  // namespace steadyframe

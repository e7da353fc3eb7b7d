#pragma once

#include "capture/gst_handles.h"
#include "image/frame.h"

namespace steadyframe {

// A copy of an RGBA picture, with its caps.
std::shared_ptr<GstSample> sampleOfPicture(const FrameView& picture);

// Makes an appsrc give this one sample, and then end.
void feedPicture(GstElement* appsrc, GstSample* picture);

}  // namespace steadyframe

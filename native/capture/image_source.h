#pragma once

#include "capture/gst_handles.h"
#include "image/frame.h"

namespace steadyframe {

// A copy of an RGBA image, with its caps.
std::shared_ptr<GstSample> sampleOfImage(const FrameView& image);

// Makes an appsrc push this one sample, then end-of-stream.
void feedImage(GstElement* appsrc, GstSample* image);

}  // namespace steadyframe

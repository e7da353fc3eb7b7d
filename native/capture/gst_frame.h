#pragma once

#include <gst/video/video.h>

#include "capture/gst_handles.h"
#include "image/frame.h"

namespace steadyframe {

// The caps of every format that the frame loop reads directly.
extern const char* const kFrameCaps;

// Refuses a sample that has no size, or too large a one.
GstVideoInfo videoInfoOf(GstSample* sample);
// The size in square pixels. One side is stretched, so no detail is lost, unless that would pass the size limit.
Size displaySizeOf(const GstVideoInfo& info);
Frame mapBuffer(GstBuffer* buffer, GstVideoInfo& info, Orientation orientation);

// Maps a sample without copying it. Size, strides, offsets and colour come from this very sample.
Frame mapSample(GstSample* sample, Orientation orientation);

// Reads an image-orientation tag, as EXIF and MP4 files give rise to: "rotate-90", "flip-rotate-180" and so on.
Orientation orientationFromTag(const std::string& tag);

}  // namespace steadyframe

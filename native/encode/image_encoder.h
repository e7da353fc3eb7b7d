#pragma once

#include "capture/gst_pipeline.h"
#include "image/frame.h"

// Both functions send one frame, upright and as BGRA, through a chain of elements, and block until it is done. All the
// work runs on the calling thread, at its priority.
namespace steadyframe {

// The chain ends in a sink.
void writeImage(const FrameView& frame, std::vector<ElementSpec> elements);

// Scales the frame to `size` first, and returns the output of the last element.
std::vector<uint8_t> encodeImage(const FrameView& frame, Size size, std::vector<ElementSpec> elements);

}  // namespace steadyframe

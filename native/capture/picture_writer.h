#pragma once

#include "capture/pipeline.h"
#include "image/frame.h"

// Both send one frame, upright and as BGRA, through a chain of elements, and return when it is through.
// All the work is done on the calling thread, at its priority.
namespace steadyframe {

// The chain ends in a sink.
void writePicture(const FrameView& frame, std::vector<ElementSpec> elements);

// Scales the frame to `size` first, and gives what leaves the chain.
std::vector<uint8_t> encodePicture(const FrameView& frame, Size size, std::vector<ElementSpec> elements);

}  // namespace steadyframe

#pragma once

#include "capture/pipeline.h"
#include "image/frame.h"

namespace steadyframe {

// Sends one frame, upright and as BGRA, through a chain of elements that ends in a sink. Returns when it is through.
void writePicture(const FrameView& frame, std::vector<ElementSpec> elements);

}  // namespace steadyframe

#pragma once

#include "image/frame.h"

namespace steadyframe {

// Paints the test:// scene at a given time, as packed NV12, BT.709, limited range. docs/cameras.md describes the
// shapes' paths.
void paintTestScene(Size size, double seconds, uint8_t* nv12);

}  // namespace steadyframe

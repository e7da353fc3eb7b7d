#pragma once

#include "binding/values.h"
#include "image/frame.h"

// A still is a frame that JavaScript holds by a handle. Only the snapshots' own thread touches its pixels.
namespace steadyframe::binding {

// Starts to copy the frame, so that its camera soon has the buffer back.
Napi::Value newStill(Napi::Env env, Frame frame);

void exportStills(Napi::Env env, Napi::Object exports);

}  // namespace steadyframe::binding

#pragma once

#include "binding/values.h"
#include "image/frame.h"

// A still is a frame that JavaScript holds by a handle. Only the snapshot thread reads its pixels.
namespace steadyframe::binding {

// Starts copying the frame, so that the camera gets its buffer back soon.
Napi::Value newStill(Napi::Env env, Frame frame);

void exportStills(Napi::Env env, Napi::Object exports);

}  // namespace steadyframe::binding

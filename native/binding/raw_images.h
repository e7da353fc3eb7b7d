#pragma once

#include "binding/values.h"
#include "image/frame.h"

// A raw image is a packed copy of a frame, with its format, that JavaScript owns.
namespace steadyframe::binding {

Napi::Value newRawImage(Napi::Env env, const FrameView& frame);
// Valid for as long as the image is kept alive.
Frame frameOf(Napi::Value image);

void exportRawImages(Napi::Env env, Napi::Object exports);

}  // namespace steadyframe::binding

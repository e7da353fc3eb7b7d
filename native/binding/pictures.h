#pragma once

#include "binding/values.h"
#include "image/frame.h"

// A picture is a frame that JavaScript owns: a packed copy, with its description.
namespace steadyframe::binding {

Napi::Value newPicture(Napi::Env env, const FrameView& frame);
// Valid for as long as the picture is kept alive.
Frame frameOf(Napi::Value picture);

void exportPictures(Napi::Env env, Napi::Object exports);

}  // namespace steadyframe::binding

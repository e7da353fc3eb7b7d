#pragma once

#include "binding/values.h"
#include "capture/capture.h"
#include "pipeline/replay.h"

// Copies the settings that TypeScript has validated into plain structs.
namespace steadyframe::binding {

Size sizeOf(Napi::Value value);
WakeMode wakeModeOf(Napi::Value value);
DetectorSpec detectorSpecOf(Napi::Value value);
ElementSpec elementSpecOf(Napi::Value value);
CaptureSpec captureSpecOf(Napi::Value value);
GapReplay gapReplayOf(Napi::Value value);
CameraReplay cameraReplayOf(Napi::Value value);

}  // namespace steadyframe::binding

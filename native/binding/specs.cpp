#include "binding/specs.h"

namespace steadyframe::binding {
namespace {

Precision precisionOf(Napi::Value value) {
  return choiceOf<Precision>(value, {"float32", "float16"});
}

Properties propertiesOf(Napi::Value value) {
  return mapOf(value, textOf);
}

}  // namespace

Size sizeOf(Napi::Value value) {
  const Fields size(value);
  return {size.integer("width"), size.integer("height")};
}

WakeMode wakeModeOf(Napi::Value value) {
  return choiceOf<WakeMode>(value, {"off", "tiny", "whole"});
}

DetectorSpec detectorSpecOf(Napi::Value value) {
  const Fields spec(value);
  const Fields family = spec.fields("family");
  const Size size = sizeOf(spec.value("inputSize"));
  return {{size, precisionOf(spec.value("inputType")), choiceOf<Fit>(family.value("fit"), {"top_left", "centre"}),
           family.text("channelOrder") == "bgr", family.real("pixelScale"), family.real("padValue")},
          {choiceOf<OutputLayout>(family.value("layout"), {"grid_rows", "pixel_columns"}),
           precisionOf(spec.value("outputType")), spec.integer("rows"), spec.integer("classes"), size,
           spec.real("minScore")},
          {spec.real("nmsIou"), spec.count("maxDetections"),
           listOf(spec.value("wantedClasses"), [](Napi::Value wanted) { return wanted.ToBoolean().Value(); })}};
}

ElementSpec elementSpecOf(Napi::Value value) {
  const Fields element(value);
  return {element.text("factory"), propertiesOf(element.value("properties"))};
}

CaptureSpec captureSpecOf(Napi::Value value) {
  const Fields spec(value);
  const Fields pipeline = spec.fields("pipeline");
  std::optional<SceneSpec> scene;
  if (pipeline.has("scene")) scene = {sizeOf(pipeline.value("scene")), pipeline.fields("scene").number("fps")};
  return {{pipeline.has("launch") ? pipeline.text("launch") : "", listOf(pipeline.value("elements"), elementSpecOf),
           mapOf(pipeline.value("tuning"), propertiesOf), listOf(pipeline.value("avoid"), textOf)},
          scene,
          spec.integer("rotateDeg"),
          spec.duration("firstFrameTimeoutMs"),
          spec.duration("silenceTimeoutMs"),
          spec.flag("lockStep")};
}

GapReplay gapReplayOf(Napi::Value value) {
  const Fields plan(value);
  const auto stepOf = [](Napi::Value item) {
    const Fields step(item);
    return ReplayStep{choiceOf<Remedy>(step.value("remedy"), {"none", "pinned", "graph"}),
                      wakeModeOf(step.value("wake")), step.count("frames")};
  };
  return {listOf(plan.value("steps"), stepOf), plan.duration("gapMs"), plan.flag("busyGap")};
}

CameraReplay cameraReplayOf(Napi::Value value) {
  const Fields plan(value);
  return {plan.count("cameras"), plan.duration("periodMs"), plan.count("framesEach"), wakeModeOf(plan.value("wake"))};
}

}  // namespace steadyframe::binding

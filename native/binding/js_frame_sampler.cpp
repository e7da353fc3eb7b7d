#include "binding/js_frame_sampler.h"

#include <algorithm>

#include "binding/values.h"

namespace steadyframe::binding {
namespace {

Napi::Value newSample(Napi::Env env, const FrameSample& sample) {
  const auto newHalf = [env](const auto& cells) {
    Napi::Float32Array values = Napi::Float32Array::New(env, cells.size());
    std::copy(cells.begin(), cells.end(), values.Data());
    return values;
  };
  NewObject object(env);
  if (sample.keyFrameHash) object.set("keyFrameHash", Napi::BigInt::New(env, *sample.keyFrameHash));
  return object.set("atMs", toMs(sample.at))
      .set("live", sample.live)
      .set("columns", BrightnessGrid::kColumns)
      .set("even", newHalf(sample.grid.halves[0]))
      .set("odd", newHalf(sample.grid.halves[1]))
      .done();
}

}  // namespace

void JsFrameSampler::exportTo(Napi::Env env, Napi::Object exports) {
  exports.Set("FrameSampler", DefineClass(env, "FrameSampler", {InstanceMethod("drain", &JsFrameSampler::drain)}));
}

JsFrameSampler::JsFrameSampler(const Napi::CallbackInfo& call)
    : ObjectWrap(call), sampler_(std::make_shared<FrameSampler>(Fields(call[0]).duration("intervalMs"))) {}

std::shared_ptr<FrameSampler> JsFrameSampler::samplerOf(Napi::Value value) {
  return Unwrap(value.As<Napi::Object>())->sampler_;
}

Napi::Value JsFrameSampler::drain(const Napi::CallbackInfo&) {
  return newArray(Env(), sampler_->drain(), [this](const FrameSample& sample) { return newSample(Env(), sample); });
}

}  // namespace steadyframe::binding

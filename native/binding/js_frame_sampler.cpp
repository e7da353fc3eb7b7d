#include "binding/js_frame_sampler.h"

#include "binding/values.h"

namespace steadyframe::binding {
namespace {

Napi::Value newSample(Napi::Env env, const FrameSample& sample) {
  return ObjectBuilder(env)
      .set("atMs", toMs(sample.at))
      .set("live", sample.live)
      .set("keyFrame", sample.keyFrame)
      .set("hasFeatures", sample.hasFeatures)
      .set("hasChanged", sample.hasChanged)
      .done();
}

}  // namespace

void JsFrameSampler::exportTo(Napi::Env env, Napi::Object exports) {
  exports.Set("FrameSampler", DefineClass(env, "FrameSampler", {InstanceMethod("drain", &JsFrameSampler::drain)}));
}

JsFrameSampler::JsFrameSampler(const Napi::CallbackInfo& call)
    : ObjectWrap(call), sampler_(std::make_shared<FrameSampler>(ObjectReader(call[0]).duration("intervalMs"))) {}

std::shared_ptr<FrameSampler> JsFrameSampler::samplerOf(Napi::Value value) {
  return Unwrap(value.As<Napi::Object>())->sampler_;
}

Napi::Value JsFrameSampler::drain(const Napi::CallbackInfo&) {
  return newArray(Env(), sampler_->drain(), [this](const FrameSample& sample) { return newSample(Env(), sample); });
}

}  // namespace steadyframe::binding

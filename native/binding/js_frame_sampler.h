#pragma once

#include <napi.h>

#include "capture/frame_sampler.h"

namespace steadyframe::binding {

// A FrameSampler, for JavaScript. The captures of one camera take it in their spec.
class JsFrameSampler : public Napi::ObjectWrap<JsFrameSampler> {
 public:
  static void exportTo(Napi::Env env, Napi::Object exports);
  explicit JsFrameSampler(const Napi::CallbackInfo& call);

  static std::shared_ptr<FrameSampler> samplerOf(Napi::Value value);

 private:
  Napi::Value drain(const Napi::CallbackInfo& call);

  const std::shared_ptr<FrameSampler> sampler_;
};

}  // namespace steadyframe::binding

#pragma once

#include <napi.h>

#include "backends/module.h"

namespace steadyframe::binding {

class JsGpuModel : public Napi::ObjectWrap<JsGpuModel> {
 public:
  static void exportTo(Napi::Env env, Napi::Object exports);
  explicit JsGpuModel(const Napi::CallbackInfo& call);

  GpuModel& model() { return *model_; }

 private:
  Napi::Value describe(const Napi::CallbackInfo& call);

  std::unique_ptr<GpuModel> model_;
};

}  // namespace steadyframe::binding

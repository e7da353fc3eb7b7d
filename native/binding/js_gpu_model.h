#pragma once

#include <napi.h>

#include "backends/module.h"

namespace steadyframe::binding {

// Empty until `load` has settled.
class JsGpuModel : public Napi::ObjectWrap<JsGpuModel> {
 public:
  static void exportTo(Napi::Env env, Napi::Object exports);
  using ObjectWrap::ObjectWrap;

  GpuModel& model();

 private:
  Napi::Value load(const Napi::CallbackInfo& call);
  Napi::Value describe(const Napi::CallbackInfo& call);
  Napi::Value runOnce(const Napi::CallbackInfo& call);

  std::unique_ptr<GpuModel> model_;
};

}  // namespace steadyframe::binding

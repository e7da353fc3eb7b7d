#include "binding/js_gpu_model.h"

#include "binding/specs.h"

namespace steadyframe::binding {

void JsGpuModel::exportTo(Napi::Env env, Napi::Object exports) {
  exports.Set("GpuModel", DefineClass(env, "GpuModel", {InstanceMethod("describe", &JsGpuModel::describe)}));
  exports.Set("gpuDeviceName", Napi::Function::New(env, [](const Napi::CallbackInfo& call) {
                return Napi::String::New(call.Env(), openBackendModule(textOf(call[0])).deviceName());
              }));
}

JsGpuModel::JsGpuModel(const Napi::CallbackInfo& call)
    : ObjectWrap(call),
      model_(openBackendModule(textOf(call[0])).load(textOf(call[1]), call[2].IsNull() ? Size{} : sizeOf(call[2]))) {}

Napi::Value JsGpuModel::describe(const Napi::CallbackInfo& call) {
  const Napi::Env env = call.Env();
  const auto newTensor = [env](const TensorInfo& tensor) {
    return NewObject(env)
        .set("name", tensor.name)
        .set("type", tensor.type)
        .set("shape", newArray(env, tensor.shape))
        .done();
  };
  const ModelDescription description = model_->describe();
  return NewObject(env)
      .set("inputs", newArray(env, description.inputs, newTensor))
      .set("outputs", newArray(env, description.outputs, newTensor))
      .done();
}

}  // namespace steadyframe::binding

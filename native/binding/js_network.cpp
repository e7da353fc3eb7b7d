#include "binding/js_network.h"

#include "binding/values.h"

namespace steadyframe::binding {
namespace {

using HeldArray = Napi::Reference<Napi::TypedArray>;

HeldArray hold(Napi::Value array) {
  return Napi::Persistent(array.As<Napi::TypedArray>());
}

std::vector<TensorMemory> memoryOf(const std::vector<HeldArray>& arrays) {
  std::vector<TensorMemory> tensors;
  for (const HeldArray& held : arrays) {
    const Napi::TypedArray array = held.Value();
    tensors.push_back({static_cast<uint8_t*>(array.ArrayBuffer().Data()) + array.ByteOffset(), array.ByteLength()});
  }
  return tensors;
}

}  // namespace

JsNetwork::JsNetwork(Napi::Value network)
    : inputs_(listOf(ObjectReader(network).value("inputs"), hold)),
      outputs_(listOf(ObjectReader(network).value("outputs"), hold)) {}

CpuNetwork JsNetwork::forLoop() {
  return {memoryOf(inputs_), memoryOf(outputs_), [this] { runAndWait(); }};
}

void JsNetwork::connect(Napi::Value network) {
  run_ = Napi::ThreadSafeFunction::New(network.Env(), ObjectReader(network).value("run").As<Napi::Function>(),
                                       "network", 1, 1);
}

void JsNetwork::runAndWait() {
  const Notifier::Epoch epoch = finished_.epoch();
  const bool started = !abandoned_ && run_.NonBlockingCall() == napi_ok;
  if (started) finished_.sleep(epoch);
  if (!started || abandoned_) throw std::runtime_error("the frame loop has stopped");
  if (!error_.empty()) throw std::runtime_error(error_);
}

void JsNetwork::done(std::string error) {
  error_ = std::move(error);
  finished_.notify();
}

void JsNetwork::abandon() {
  abandoned_ = true;
  finished_.notify();
}

}  // namespace steadyframe::binding

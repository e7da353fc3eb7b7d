#include "binding/js_network.h"

#include "binding/values.h"

namespace steadyframe::binding {
namespace {

void* memoryOf(const Napi::Reference<Napi::TypedArray>& array) {
  return static_cast<uint8_t*>(array.Value().ArrayBuffer().Data()) + array.Value().ByteOffset();
}

}  // namespace

JsNetwork::JsNetwork(Napi::Value value, const OptionalSpec& spec) {
  const Fields network(value);
  input_ = Napi::Persistent(network.value("input").As<Napi::TypedArray>());
  output_ = Napi::Persistent(network.value("output").As<Napi::TypedArray>());
  if (spec &&
      (input_.Value().ByteLength() != spec->input.bytes() || output_.Value().ByteLength() != spec->output.bytes())) {
    throw Napi::RangeError::New(value.Env(), "the detector's settings do not match the network's tensors");
  }
  run_ = Napi::ThreadSafeFunction::New(value.Env(), network.value("run").As<Napi::Function>(), "network", 1, 1);
}

CpuNetwork JsNetwork::forLoop() {
  return {memoryOf(input_), memoryOf(output_), [this] { runAndWait(); }};
}

void JsNetwork::runAndWait() {
  const Doorbell::Ticket ticket = finished_.ticket();
  const bool started = !abandoned_ && run_.NonBlockingCall() == napi_ok;
  if (started) finished_.sleep(ticket);
  if (!started || abandoned_) throw std::runtime_error("the frame loop has stopped");
  if (!error_.empty()) throw std::runtime_error(error_);
}

void JsNetwork::done(std::string error) {
  error_ = std::move(error);
  finished_.ring();
}

void JsNetwork::abandon() {
  abandoned_ = true;
  finished_.ring();
}

}  // namespace steadyframe::binding

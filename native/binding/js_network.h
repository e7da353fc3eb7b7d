#pragma once

#include <napi.h>

#include "base/notifier.h"
#include "pipeline/cpu_detector.h"

namespace steadyframe::binding {

// Lets the frame loop run the network in JavaScript, with onnxruntime-node, and wait for it.
class JsNetwork {
 public:
  explicit JsNetwork(Napi::Value network);

  CpuNetwork forLoop();
  // Call this once the detector has accepted the tensors. From then on the process cannot exit without `release`.
  void connect(Napi::Value network);

  // These are for the JavaScript thread. An empty `error` means success.
  void done(std::string error);
  // Unblocks a loop that is waiting for a run that will never finish.
  void abandon();
  // Call this after the loop's thread has ended.
  void release() { run_.Release(); }

 private:
  void runAndWait();

  std::vector<Napi::Reference<Napi::TypedArray>> inputs_;
  std::vector<Napi::Reference<Napi::TypedArray>> outputs_;
  Napi::ThreadSafeFunction run_;
  std::string error_;
  std::atomic<bool> abandoned_{false};
  Notifier finished_;
};

}  // namespace steadyframe::binding

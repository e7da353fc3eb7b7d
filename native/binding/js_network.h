#pragma once

#include <napi.h>

#include "base/doorbell.h"
#include "loop/cpu_detector.h"

namespace steadyframe::binding {

// Lets the frame loop hand the network step to JavaScript, where onnxruntime-node lives, and wait for it.
class JsNetwork {
 public:
  explicit JsNetwork(Napi::Value network);

  CpuNetwork forLoop();
  // Once the detector has accepted the tensors, as from here on the process cannot end without `release`.
  void connect(Napi::Value network);

  // These are for the JavaScript thread. An empty `error` means success.
  void done(std::string error);
  // Frees a loop that waits for a step which will never finish.
  void abandon();
  // Once the loop's thread has ended.
  void release() { run_.Release(); }

 private:
  void runAndWait();

  std::vector<Napi::Reference<Napi::TypedArray>> inputs_;
  std::vector<Napi::Reference<Napi::TypedArray>> outputs_;
  Napi::ThreadSafeFunction run_;
  std::string error_;
  std::atomic<bool> abandoned_{false};
  Doorbell finished_;
};

}  // namespace steadyframe::binding

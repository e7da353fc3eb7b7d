#pragma once

#include <napi.h>

#include <optional>

#include "backends/module.h"

namespace steadyframe::binding {

// Runs `work` on Node's thread pool, then settles a promise with `convert(env, outcome)`. `keepAlive` outlives it.
template <class Work, class Convert>
Napi::Promise inBackground(Napi::Object keepAlive, Work work, Convert convert) {
  struct Worker : Napi::AsyncWorker {
    Worker(Napi::Object keepAlive, Work work, Convert convert)
        : AsyncWorker(keepAlive.Env()), held(Napi::Persistent(keepAlive)), work(std::move(work)), convert(convert) {}

    void Execute() override {
      try {
        outcome.emplace(work());
      } catch (const UnsupportedTensor&) {
        errorCode = "unsupported_tensor";
        throw;
      }
    }
    void OnOK() override { promise.Resolve(convert(Env(), *outcome)); }
    void OnError(const Napi::Error& error) override {
      if (errorCode) error.Value().Set("code", errorCode);
      promise.Reject(error.Value());
    }

    Napi::ObjectReference held;
    Work work;
    Convert convert;
    std::optional<std::invoke_result_t<Work>> outcome;
    const char* errorCode = nullptr;
    Napi::Promise::Deferred promise{Env()};
  };
  // The worker deletes itself.
  auto* const worker = new Worker(keepAlive, std::move(work), convert);
  worker->Queue();
  return worker->promise.Promise();
}

}  // namespace steadyframe::binding

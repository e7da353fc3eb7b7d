#include "binding/stills.h"

#include "base/background_thread.h"
#include "binding/specs.h"
#include "encode/image_encoder.h"
#include "encode/still.h"

namespace steadyframe::binding {
namespace {

using Handle = Napi::External<std::shared_ptr<Still>>;

// The daemon requests fewer snapshots at a time, so the queue fills only if the thread is stuck.
constexpr size_t kMaxTasks = 32;

// Started by the first still, and never stopped: an exit must not wait for an encoder.
BackgroundThread& snapshotThread() {
  static BackgroundThread* const thread = new BackgroundThread("snapshots", kMaxTasks);
  return *thread;
}

std::shared_ptr<Still> stillOf(Napi::Value handle) {
  return *handle.As<Handle>().Data();
}

void encodeStill(const Napi::CallbackInfo& call) {
  const auto encode = [still = stillOf(call[0]), size = sizeOf(call[1]), elements = listOf(call[2], elementSpecOf)] {
    return encodeImage(*still->copy(), size, elements);
  };
  const auto onDone = Napi::ThreadSafeFunction::New(call.Env(), call[3].As<Napi::Function>(), "still", 1, 1);
  const auto task = [encode, onDone] {
    try {
      onDone.NonBlockingCall(
          [bytes = std::make_shared<std::vector<uint8_t>>(encode())](Napi::Env env, Napi::Function done) {
            done.Call({env.Null(), Napi::Buffer<uint8_t>::Copy(env, bytes->data(), bytes->size())});
          });
    } catch (const std::exception& error) {
      onDone.NonBlockingCall([message = std::string(error.what())](Napi::Env env, Napi::Function done) {
        done.Call({Napi::Error::New(env, message).Value()});
      });
    }
    onDone.Release();
  };
  if (snapshotThread().post(BackgroundThread::QueueEnd::kBack, task)) return;
  onDone.Release();
  throw Napi::Error::New(call.Env(), "the encoder is too far behind");
}

void releaseStill(const Napi::CallbackInfo& call) {
  stillOf(call[0])->release();
}

}  // namespace

Napi::Value newStill(Napi::Env env, Frame frame) {
  const auto still = std::make_shared<Still>(std::move(frame));
  const auto copy = [still] {
    try {
      still->copy();
    } catch (const std::exception&) {
      // `encodeStill` tries again, and can report the error.
    }
  };
  if (!snapshotThread().post(BackgroundThread::QueueEnd::kFront, copy)) still->release();
  return Handle::New(env, new std::shared_ptr(still), [](Napi::Env, std::shared_ptr<Still>* held) { delete held; });
}

void exportStills(Napi::Env env, Napi::Object exports) {
  exports.Set("encodeStill", Napi::Function::New(env, encodeStill));
  exports.Set("releaseStill", Napi::Function::New(env, releaseStill));
}

}  // namespace steadyframe::binding

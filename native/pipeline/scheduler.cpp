#include "pipeline/scheduler.h"

#include <utility>

namespace steadyframe {
namespace {

constexpr Nanos kOverloadHoldTime = kSecond;

}  // namespace

CameraId Scheduler::addCamera(CameraPolicy policy) {
  cameras_.emplace(nextId_, Camera{policy.triggered, RateLimiter(policy.triggered ? 0 : policy.minInterval)});
  return nextId_++;
}

void Scheduler::removeCamera(CameraId id) {
  cameras_.erase(id);
  // The remaining cameras have not caused an overload yet.
  overloadedUntil_ = 0;
}

void Scheduler::setMinInterval(CameraId id, Nanos interval) {
  Camera& camera = cameras_.at(id);
  if (!camera.triggered) camera.limiter = RateLimiter(interval);
}

Frame Scheduler::arrive(CameraId id, Frame frame, Nanos arrival) {
  Camera& camera = cameras_.at(id);
  const uint64_t number = camera.counters.frames++;
  camera.streaming = true;
  camera.predictor.observe(arrival);
  if (camera.triggered ? camera.pendingTriggers.empty() : !camera.limiter.admit(arrival, camera.predictor)) {
    ++camera.counters.skipped;
    return frame;
  }

  camera.waiting.push_back({id, std::move(frame), number, arrival, std::exchange(camera.pendingTriggers, {})});
  if (camera.waiting.size() <= (camera.triggered ? kMaxTriggeredFrames : 1)) return nullptr;
  ++camera.counters.dropped;
  overloadedUntil_ = arrival + kOverloadHoldTime;
  const auto toDrop = camera.triggered ? camera.waiting.end() - 1 : camera.waiting.begin();
  Frame displaced = std::move(toDrop->frame);
  camera.waiting.erase(toDrop);
  return displaced;
}

void Scheduler::trigger(CameraId id, TriggerId trigger) {
  cameras_.at(id).pendingTriggers.push_back(trigger);
}

void Scheduler::interrupt(CameraId id) {
  Camera& camera = cameras_.at(id);
  camera.streaming = false;
  camera.predictor = {};
  camera.waiting.clear();
  camera.pendingTriggers.clear();
  camera.wantsStill = false;
}

std::optional<Job> Scheduler::take(const Job* inFlight) {
  Camera* chosen = nullptr;
  for (auto& [id, camera] : cameras_) {
    if (inFlight && inFlight->camera == id && inFlight->frame->onGpu()) continue;
    if (!camera.waiting.empty() && (!chosen || camera.lastServed < chosen->lastServed)) chosen = &camera;
  }
  if (!chosen) return std::nullopt;
  chosen->lastServed = ++servedCount_;
  Job job = std::move(chosen->waiting.front());
  chosen->waiting.erase(chosen->waiting.begin());
  return job;
}

bool Scheduler::hasRoomOnGpu(CameraId id) const {
  const Camera& camera = cameras_.at(id);
  return !camera.triggered || camera.waiting.empty();
}

bool Scheduler::keepAsStill(CameraId id, const Frame& frame) {
  Camera& camera = cameras_.at(id);
  if (!camera.wantsStill || !camera.still.expired()) return false;
  camera.wantsStill = false;
  camera.still = frame;
  return true;
}

bool Scheduler::keepSkippedAsStill(CameraId id, const Frame& frame, Nanos now) {
  const Camera& camera = cameras_.at(id);
  return (camera.triggered || camera.limiter.nextAdmission() > now + kMaxStillWait) && keepAsStill(id, frame);
}

Forecast Scheduler::forecast(Nanos now) const {
  Forecast forecast;
  forecast.overloaded = now < overloadedUntil_;
  for (const auto& entry : cameras_) {
    const Camera& camera = entry.second;
    if (!camera.streaming || (camera.triggered && camera.pendingTriggers.empty())) continue;
    const std::optional<ExpectedArrival> next = camera.predictor.next(now, camera.limiter.nextAdmission());
    if (!next) {
      forecast.unpredictable = true;
    } else if (!forecast.next || next->earliest() < forecast.next->earliest()) {
      forecast.next = next;
    }
  }
  return forecast;
}

}  // namespace steadyframe

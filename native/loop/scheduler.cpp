#include "loop/scheduler.h"

#include <utility>

namespace steadyframe {
namespace {

constexpr Nanos kOverloadMemory = kSecond;

}  // namespace

CameraId Scheduler::addCamera(CameraPolicy policy) {
  cameras_.emplace(nextId_, Camera{policy.triggered, RateGate(policy.triggered ? 0 : policy.minInterval)});
  return nextId_++;
}

void Scheduler::removeCamera(CameraId id) {
  cameras_.erase(id);
  // What is left has not shown any overload yet.
  overloadedUntil_ = 0;
}

void Scheduler::setMinInterval(CameraId id, Nanos interval) {
  Camera& camera = cameras_.at(id);
  if (!camera.triggered) camera.gate = RateGate(interval);
}

Frame Scheduler::arrive(CameraId id, Frame frame, Nanos arrival) {
  Camera& camera = cameras_.at(id);
  const uint64_t number = camera.counters.frames++;
  camera.streaming = true;
  camera.cadence.observe(arrival);
  if (camera.triggered ? camera.armed.empty() : !camera.gate.admit(arrival, camera.cadence)) {
    ++camera.counters.skipped;
    return frame;
  }

  camera.waiting.push_back({id, std::move(frame), number, arrival, std::exchange(camera.armed, {})});
  if (camera.waiting.size() <= (camera.triggered ? kTriggeredBacklog : 1)) return nullptr;
  ++camera.counters.dropped;
  overloadedUntil_ = arrival + kOverloadMemory;
  const auto loser = camera.triggered ? camera.waiting.end() - 1 : camera.waiting.begin();
  Frame displaced = std::move(loser->frame);
  camera.waiting.erase(loser);
  return displaced;
}

void Scheduler::trigger(CameraId id, TriggerId trigger) {
  cameras_.at(id).armed.push_back(trigger);
}

void Scheduler::interrupt(CameraId id) {
  Camera& camera = cameras_.at(id);
  camera.streaming = false;
  camera.cadence = {};
  camera.waiting.clear();
  camera.armed.clear();
  camera.wantsStill = false;
}

std::optional<Job> Scheduler::take(const Job* underWay) {
  Camera* chosen = nullptr;
  for (auto& [id, camera] : cameras_) {
    if (underWay && underWay->camera == id && underWay->frame->onGpu()) continue;
    if (!camera.waiting.empty() && (!chosen || camera.lastTurn < chosen->lastTurn)) chosen = &camera;
  }
  if (!chosen) return std::nullopt;
  chosen->lastTurn = ++turns_;
  Job job = std::move(chosen->waiting.front());
  chosen->waiting.erase(chosen->waiting.begin());
  return job;
}

bool Scheduler::hasRoomOnGpu(CameraId id) const {
  const Camera& camera = cameras_.at(id);
  return !camera.triggered || camera.waiting.empty();
}

bool Scheduler::keepsInferred(CameraId id, const Frame& frame) {
  Camera& camera = cameras_.at(id);
  if (!camera.wantsStill || !camera.still.expired()) return false;
  camera.wantsStill = false;
  camera.still = frame;
  return true;
}

bool Scheduler::keepsPassedOver(CameraId id, const Frame& frame, Nanos now) {
  const Camera& camera = cameras_.at(id);
  return (camera.triggered || camera.gate.opensAt() > now + kStillPatience) && keepsInferred(id, frame);
}

Outlook Scheduler::outlook(Nanos now) const {
  Outlook outlook;
  outlook.overloaded = now < overloadedUntil_;
  for (const auto& entry : cameras_) {
    const Camera& camera = entry.second;
    if (!camera.streaming || (camera.triggered && camera.armed.empty())) continue;
    const std::optional<Expected> next = camera.cadence.next(now, camera.gate.opensAt());
    if (!next) {
      outlook.surprisePossible = true;
    } else if (!outlook.next || next->earliest() < outlook.next->earliest()) {
      outlook.next = next;
    }
  }
  return outlook;
}

}  // namespace steadyframe

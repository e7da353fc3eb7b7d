#pragma once

#include <map>
#include <optional>
#include <vector>

#include "image/frame.h"
#include "loop/cadence.h"
#include "loop/rate_gate.h"

namespace steadyframe {

using CameraId = uint32_t;
using TriggerId = uint32_t;

struct CameraPolicy {
  Nanos minInterval = 0;
  bool triggered = false;
};

struct CameraCounters {
  uint64_t frames = 0;
  uint64_t skipped = 0;  // By the rate limit, or for want of a trigger.
  uint64_t dropped = 0;  // Because the detector was too slow.
};

struct Job {
  CameraId camera = 0;
  Frame frame;
  uint64_t number = 0;
  Nanos arrival = 0;
  std::vector<TriggerId> triggers;
};

// What the cameras are about to do.
struct Outlook {
  std::optional<Expected> next;
  bool surprisePossible = false;  // Some camera may deliver at a moment that cannot be foreseen.
  bool overloaded = false;
};

// Decides which frames are inferred, and in what order. It has no clock, thread or lock of its own.
class Scheduler {
 public:
  // A triggered frame answers a question about one moment, so a newer one cannot replace it. A few may wait.
  static constexpr size_t kTriggeredBacklog = 2;
  // How long a snapshot waits for a frame that will have boxes.
  static constexpr Nanos kStillPatience = 2 * kSecond;

  CameraId addCamera(CameraPolicy policy);
  void removeCamera(CameraId id);
  // Has no effect on a triggered camera.
  void setMinInterval(CameraId id, Nanos interval);

  // Gives back the frame that lost its place, if any, so that the caller can release it outside its lock.
  Frame arrive(CameraId id, Frame frame, Nanos arrival);
  // The camera's next frame answers this trigger.
  void trigger(CameraId id, TriggerId trigger);
  // The stream broke: what waits is stale, and the rhythm must be learnt again.
  void interrupt(CameraId id);

  // The waiting frame of the camera that was served longest ago. `underWay` is the job that the detector still has.
  std::optional<Job> take(const Job* underWay = nullptr);

  // Frames in GPU memory come from a pool of four, and capture stalls without them. So a camera has at most one waiting
  // and one under way. This says whether its next frame may be such a frame.
  bool hasRoomOnGpu(CameraId id) const;

  // A still is a frame that is kept for a snapshot. One is kept for each request, and never while the camera's last
  // is still held, so snapshots take at most one more buffer from its pool.
  void requestStill(CameraId id) { cameras_.at(id).wantsStill = true; }
  // Both say whether this frame is the still. One that is not inferred serves only if no other soon will be.
  bool keepsInferred(CameraId id, const Frame& frame);
  bool keepsPassedOver(CameraId id, const Frame& frame, Nanos now);

  Outlook outlook(Nanos now) const;
  CameraCounters counters(CameraId id) const { return cameras_.at(id).counters; }

 private:
  struct Camera {
    bool triggered;
    RateGate gate;
    Cadence cadence{};
    bool streaming = false;
    std::vector<Job> waiting{};
    std::vector<TriggerId> armed{};
    uint64_t lastTurn = 0;
    CameraCounters counters{};
    bool wantsStill = false;
    std::weak_ptr<const FrameView> still{};
  };

  std::map<CameraId, Camera> cameras_;
  CameraId nextId_ = 0;
  uint64_t turns_ = 0;
  Nanos overloadedUntil_ = 0;
};

}  // namespace steadyframe

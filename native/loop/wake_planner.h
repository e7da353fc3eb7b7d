#pragma once

#include "loop/detector.h"
#include "loop/scheduler.h"

namespace steadyframe {

// What the loop does while no frame waits. Sleeping and spinning end early when one arrives.
// To stand by is to spin with the detector's own threads running too.
struct Rest {
  enum Kind { kSleep, kSpin, kStandBy, kWake } kind;
  Nanos until = kNever;
  WakeMode mode = WakeMode::kOff;
};

// Times the wake-up: the device gets work just before a frame is due, and the loop's core then stays running.
// It has no clock of its own.
class WakePlanner {
 public:
  // The wake-up ends this long before the earliest moment at which the frame is expected.
  static constexpr Nanos kLead = 1500 * kMicrosecond;
  // Wake-ups take at most a tenth of the device's time, and spinning about a quarter of one core's.
  static constexpr Nanos kTimePerWakeTime = 10;
  static constexpr Nanos kTimePerSpinTime = 4;

  Rest plan(Nanos now, WakeMode mode, const Outlook& outlook) const;

  // `service` is what the frame's stages took, which is also what a whole wake-up would take.
  void frameDone(Nanos arrival, Nanos service, Nanos end);
  void wakeDone(WakeMode mode, Nanos start, Nanos end, const Expected& forFrame);

 private:
  Nanos costOf(WakeMode mode) const;
  std::optional<Rest> planWake(Nanos now, WakeMode mode, const Expected& next) const;

  Recent<9> serviceTimes_;
  Recent<9> tinyCosts_;
  Nanos lastArrival_ = 0;
  Nanos lastActive_ = 0;
  Nanos paidUntil_ = 0;  // Time before this moment has already paid for a wake-up, or is too old to.
};

}  // namespace steadyframe

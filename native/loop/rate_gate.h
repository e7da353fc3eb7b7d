#pragma once

#include <algorithm>
#include <cmath>

#include "loop/cadence.h"

namespace steadyframe {

// Lets through one frame for each `interval`, on average. It opens midway between two of the camera's frames, so
// jitter cannot change which frame passes, and the wake-up knows that frame beforehand.
class RateGate {
 public:
  explicit RateGate(Nanos interval) : interval_(interval) {}

  Nanos opensAt() const { return opensAt_; }

  bool admit(Nanos arrival, const Cadence& camera) {
    if (interval_ == 0) return true;
    if (arrival < opensAt_) return false;
    const Nanos period = camera.period();
    const Nanos step = period > 0 ? std::min(period, interval_) : interval_ / 4;
    // A stall earns no burst afterwards.
    ideal_ = (arrival - ideal_ > step ? arrival : ideal_) + interval_;
    const Nanos steps = std::max<Nanos>(1, std::llround(static_cast<double>(ideal_ - arrival) / step));
    opensAt_ = arrival + steps * step - step / 2;
    return true;
  }

 private:
  Nanos interval_;
  Nanos ideal_ = 0;
  Nanos opensAt_ = 0;
};

}  // namespace steadyframe

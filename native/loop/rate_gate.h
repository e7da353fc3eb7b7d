#pragma once

#include <algorithm>
#include <cmath>

#include "base/clock.h"

namespace steadyframe {

// Lets through one frame for each `interval`, on average. It opens midway between two of the camera's frames, so
// jitter cannot change which frame passes, and the wake-up knows that frame beforehand.
class RateGate {
 public:
  explicit RateGate(Nanos interval) : interval_(interval) {}

  Nanos opensAt() const { return opensAt_; }

  // `period` is the camera's, or 0 while it is unknown.
  bool admit(Nanos arrival, Nanos period) {
    if (interval_ == 0) return true;
    if (arrival < opensAt_) return false;
    const Nanos step = period > 0 ? std::min(period, interval_) : interval_;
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

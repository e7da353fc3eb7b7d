#pragma once

#include <algorithm>
#include <cmath>

#include "pipeline/arrival_predictor.h"

namespace steadyframe {

// Admits one frame for each `interval`, on average. The next admission time falls midway between two of the camera's
// frames, so jitter cannot change which frame is admitted, and the wake-up can be planned for that frame.
class RateLimiter {
 public:
  explicit RateLimiter(Nanos interval) : interval_(interval) {}

  Nanos nextAdmission() const { return nextAdmission_; }

  bool admit(Nanos arrival, const ArrivalPredictor& camera) {
    if (interval_ == 0) return true;
    if (arrival < nextAdmission_) return false;
    const Nanos period = camera.period();
    const Nanos step = period > 0 ? std::min(period, interval_) : interval_ / 4;
    // No burst is allowed after a stall.
    ideal_ = (arrival - ideal_ > step ? arrival : ideal_) + interval_;
    const Nanos steps = std::max<Nanos>(1, std::llround(static_cast<double>(ideal_ - arrival) / step));
    nextAdmission_ = arrival + steps * step - step / 2;
    return true;
  }

 private:
  Nanos interval_;
  Nanos ideal_ = 0;
  Nanos nextAdmission_ = 0;
};

}  // namespace steadyframe

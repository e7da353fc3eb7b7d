#pragma once

#include <optional>

#include "base/sliding_window.h"

namespace steadyframe {

// A frame is expected within `margin` of `due`.
struct ExpectedArrival {
  Nanos due;
  Nanos margin;

  Nanos earliest() const { return due - margin; }
  Nanos latest() const { return due + margin; }
};

// Estimates a camera's period and phase from its arrival times. Every estimate is a median or spans many frames, so
// jitter or a dropped or late frame hardly moves it, while a new rate or phase is picked up within a few frames.
class ArrivalPredictor {
 public:
  // Only records the arrival, because the frame is waiting. The estimate is computed on demand.
  void observe(Nanos arrival) {
    arrivals_.add(arrival);
    estimate_.reset();
  }

  // 0 until it is known.
  Nanos period() const { return estimate().period; }

  // The first frame that is due from `notBefore` on and is not yet overdue. None while the camera is new or stalled.
  std::optional<ExpectedArrival> next(Nanos now, Nanos notBefore) const;

 private:
  struct Estimate {
    Nanos period = 0;
    Nanos lastNominal = 0;  // When the newest frame would have come without jitter.
    Nanos margin = 0;
  };

  const Estimate& estimate() const { return estimate_ ? *estimate_ : estimate_.emplace(computeEstimate()); }
  Estimate computeEstimate() const;
  Nanos estimatePeriod() const;

  SlidingWindow<33> arrivals_;
  mutable std::optional<Estimate> estimate_;
};

}  // namespace steadyframe

#pragma once

#include <optional>

#include "base/recent.h"

namespace steadyframe {

// A frame is expected at `due`, give or take `margin`.
struct Expected {
  Nanos due;
  Nanos margin;

  Nanos earliest() const { return due - margin; }
  Nanos latest() const { return due + margin; }
};

// Learns a camera's period and phase from its arrivals. Every estimate is a median or spans many frames, so jitter,
// a dropped frame or one late frame hardly moves it, while a new rate or phase takes over within a few frames.
class Cadence {
 public:
  void observe(Nanos arrival);

  // 0 until it is known.
  Nanos period() const { return period_; }

  // The first frame that is due from `notBefore` on and is not yet overdue. None while the camera is new or stalled.
  std::optional<Expected> next(Nanos now, Nanos notBefore) const;

 private:
  Nanos estimatePeriod() const;
  Nanos offBeat(Nanos arrival, Nanos beat) const;

  Recent<33> arrivals_;
  Nanos period_ = 0;
  Nanos lastBeat_ = 0;  // When the newest frame would have come without jitter.
  Nanos margin_ = 0;
};

}  // namespace steadyframe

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
  // Only notes the arrival, as the frame is waiting. The sums are done when somebody asks.
  void observe(Nanos arrival) {
    arrivals_.add(arrival);
    rhythm_.reset();
  }

  // 0 until it is known.
  Nanos period() const { return rhythm().period; }

  // The first frame that is due from `notBefore` on and is not yet overdue. None while the camera is new or stalled.
  std::optional<Expected> next(Nanos now, Nanos notBefore) const;

 private:
  struct Rhythm {
    Nanos period = 0;
    Nanos lastBeat = 0;  // When the newest frame would have come without jitter.
    Nanos margin = 0;
  };

  const Rhythm& rhythm() const { return rhythm_ ? *rhythm_ : rhythm_.emplace(estimateRhythm()); }
  Rhythm estimateRhythm() const;
  Nanos estimatePeriod() const;

  Recent<33> arrivals_;
  mutable std::optional<Rhythm> rhythm_;
};

}  // namespace steadyframe

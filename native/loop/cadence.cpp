#include "loop/cadence.h"

#include <cmath>
#include <cstdlib>

namespace steadyframe {
namespace {

constexpr size_t kArrivalsNeeded = 3;
constexpr size_t kRateWindow = 9;
constexpr size_t kPhaseWindow = 7;
constexpr size_t kJitterWindow = 16;
// A camera that misses this many frames in a row has stalled.
constexpr Nanos kStallPeriods = 4;
constexpr Nanos kLeastMargin = 250 * kMicrosecond;

Nanos nearestMultiple(Nanos span, Nanos period) {
  return std::llround(static_cast<double>(span) / period);
}

Nanos offBeat(Nanos arrival, Nanos beat, Nanos period) {
  return arrival - beat - nearestMultiple(arrival - beat, period) * period;
}

}  // namespace

Cadence::Rhythm Cadence::estimateRhythm() const {
  if (arrivals_.size() < kArrivalsNeeded) return {};
  const Nanos period = estimatePeriod();
  const Nanos newest = arrivals_.back(0);

  Recent<kPhaseWindow> offsets;
  for (size_t age = 0; age < std::min(kPhaseWindow, arrivals_.size()); ++age) {
    offsets.add(offBeat(arrivals_.back(age), newest, period));
  }
  const Nanos lastBeat = newest + offsets.median();

  Recent<kJitterWindow> errors;
  for (size_t age = 0; age < std::min(kJitterWindow, arrivals_.size()); ++age) {
    errors.add(std::abs(offBeat(arrivals_.back(age), lastBeat, period)));
  }
  return {period, lastBeat, kLeastMargin + errors.quantile(0.9) * 3 / 2};
}

Nanos Cadence::estimatePeriod() const {
  const size_t intervals = arrivals_.size() - 1;
  const auto interval = [this](size_t age) { return arrivals_.back(age) - arrivals_.back(age + 1); };
  Recent<kRateWindow> latest;
  for (size_t age = 0; age < std::min(kRateWindow, intervals); ++age) latest.add(interval(age));
  const Nanos rough = std::max(latest.median(), kMicrosecond);

  // Neighbouring intervals carry the same jitter with opposite signs, so it cancels in their sum.
  Nanos span = 0;
  Nanos frames = 0;
  for (size_t age = 0; age < intervals; ++age) {
    const Nanos steps = nearestMultiple(interval(age), rough);
    if (steps > kStallPeriods) continue;
    span += interval(age);
    frames += steps;
  }
  return frames > 0 ? std::max(span / frames, kMicrosecond) : rough;
}

std::optional<Expected> Cadence::next(Nanos now, Nanos notBefore) const {
  const auto [period, lastBeat, margin] = rhythm();
  if (period == 0 || now > lastBeat + kStallPeriods * period + margin) return std::nullopt;
  const Nanos from = std::max({now - margin, notBefore, lastBeat});
  return Expected{lastBeat + ((from - lastBeat) / period + 1) * period, margin};
}

}  // namespace steadyframe

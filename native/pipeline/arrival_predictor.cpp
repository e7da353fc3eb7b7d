#include "pipeline/arrival_predictor.h"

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
constexpr Nanos kMinMargin = 250 * kMicrosecond;

Nanos nearestMultiple(Nanos span, Nanos period) {
  return std::llround(static_cast<double>(span) / period);
}

Nanos phaseError(Nanos arrival, Nanos nominal, Nanos period) {
  return arrival - nominal - nearestMultiple(arrival - nominal, period) * period;
}

}  // namespace

ArrivalPredictor::Estimate ArrivalPredictor::computeEstimate() const {
  if (arrivals_.size() < kArrivalsNeeded) return {};
  const Nanos period = estimatePeriod();
  const Nanos newest = arrivals_.back(0);

  SlidingWindow<kPhaseWindow> offsets;
  for (size_t age = 0; age < std::min(kPhaseWindow, arrivals_.size()); ++age) {
    offsets.add(phaseError(arrivals_.back(age), newest, period));
  }
  const Nanos lastNominal = newest + offsets.median();

  SlidingWindow<kJitterWindow> errors;
  for (size_t age = 0; age < std::min(kJitterWindow, arrivals_.size()); ++age) {
    errors.add(std::abs(phaseError(arrivals_.back(age), lastNominal, period)));
  }
  return {period, lastNominal, kMinMargin + errors.quantile(0.9) * 3 / 2};
}

Nanos ArrivalPredictor::estimatePeriod() const {
  const size_t intervals = arrivals_.size() - 1;
  const auto interval = [this](size_t age) { return arrivals_.back(age) - arrivals_.back(age + 1); };
  SlidingWindow<kRateWindow> latest;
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

std::optional<ExpectedArrival> ArrivalPredictor::next(Nanos now, Nanos notBefore) const {
  const auto [period, lastNominal, margin] = estimate();
  if (period == 0 || now > lastNominal + kStallPeriods * period + margin) return std::nullopt;
  const Nanos from = std::max({now - margin, notBefore, lastNominal});
  return ExpectedArrival{lastNominal + ((from - lastNominal) / period + 1) * period, margin};
}

}  // namespace steadyframe

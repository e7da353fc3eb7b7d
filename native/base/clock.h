#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

namespace steadyframe {

// A duration, or a time on CLOCK_MONOTONIC.
using Nanos = int64_t;

constexpr Nanos kMicrosecond = 1000;
constexpr Nanos kMillisecond = 1000 * kMicrosecond;
constexpr Nanos kSecond = 1000 * kMillisecond;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

inline Nanos monotonicNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

constexpr double toMs(Nanos time) {
  return static_cast<double>(time) / kMillisecond;
}
constexpr Nanos fromMs(double ms) {
  return static_cast<Nanos>(ms * kMillisecond);
}

}  // namespace steadyframe

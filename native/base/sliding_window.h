#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/clock.h"

namespace steadyframe {

// The last N values of a series.
template <size_t N>
class SlidingWindow {
 public:
  void add(Nanos value) { values_[added_++ % N] = value; }
  size_t size() const { return std::min(added_, N); }

  // 0 is the newest.
  Nanos back(size_t age) const { return values_[(added_ - 1 - age) % N]; }

  // Returns 0 while the window is empty.
  Nanos quantile(double fraction) const {
    if (size() == 0) return 0;
    std::array<Nanos, N> sorted = values_;
    const auto nth = sorted.begin() + static_cast<size_t>(fraction * static_cast<double>(size() - 1) + 0.5);
    std::nth_element(sorted.begin(), nth, sorted.begin() + size());
    return *nth;
  }

  Nanos median() const { return quantile(0.5); }

 private:
  std::array<Nanos, N> values_{};
  size_t added_ = 0;
};

}  // namespace steadyframe

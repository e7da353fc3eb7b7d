#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace steadyframe {

// An event count: lets a thread wait for a change, sleeping or spinning. Read `epoch()`, check the shared state, then
// wait with that epoch, and no `notify` in between is missed. Unlike gcc 9's condition variable, it is not affected by
// steps of the wall clock.
class Notifier {
 public:
  using Epoch = uint32_t;

  Epoch epoch() const { return epoch_.load(); }
  void notify();
  void sleep(Epoch epoch, Nanos until = kNever);
  void spin(Epoch epoch, Nanos until) const;

 private:
  std::atomic<uint32_t> epoch_{0};
  std::atomic<int> sleepers_{0};
};

inline void relaxCpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace steadyframe

#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace steadyframe {

// Lets a thread wait for news, asleep or spinning. Take a ticket, look at the shared state, then wait with the ticket:
// a ring in between is never missed. Unlike gcc 9's condition variable, it is blind to jumps of the wall clock.
class Doorbell {
 public:
  using Ticket = uint32_t;

  Ticket ticket() const { return rings_.load(); }
  void ring();
  void sleep(Ticket ticket, Nanos until = kNever);
  void spin(Ticket ticket, Nanos until) const;

 private:
  std::atomic<uint32_t> rings_{0};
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

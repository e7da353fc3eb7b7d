#include "base/doorbell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace steadyframe {

void Doorbell::ring() {
  ++rings_;
  if (sleepers_ > 0) syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void Doorbell::sleep(Ticket ticket, Nanos until) {
  const timespec deadline{until / kSecond, until % kSecond};
  ++sleepers_;
  while (rings_ == ticket && monotonicNow() < until) {
    syscall(SYS_futex, &rings_, FUTEX_WAIT_BITSET_PRIVATE, ticket, until == kNever ? nullptr : &deadline, nullptr,
            FUTEX_BITSET_MATCH_ANY);
  }
  --sleepers_;
}

void Doorbell::spin(Ticket ticket, Nanos until) const {
  while (rings_ == ticket && monotonicNow() < until) relaxCpu();
}

}  // namespace steadyframe

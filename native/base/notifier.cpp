#include "base/notifier.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace steadyframe {

void Notifier::notify() {
  ++epoch_;
  if (sleepers_ > 0) syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void Notifier::sleep(Epoch epoch, Nanos until) {
  const timespec deadline{until / kSecond, until % kSecond};
  ++sleepers_;
  while (epoch_ == epoch && monotonicNow() < until) {
    syscall(SYS_futex, &epoch_, FUTEX_WAIT_BITSET_PRIVATE, epoch, until == kNever ? nullptr : &deadline, nullptr,
            FUTEX_BITSET_MATCH_ANY);
  }
  --sleepers_;
}

void Notifier::spin(Epoch epoch, Nanos until) const {
  while (epoch_ == epoch && monotonicNow() < until) relaxCpu();
}

}  // namespace steadyframe

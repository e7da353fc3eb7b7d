#include "base/crew.h"

#include <pthread.h>

namespace steadyframe {

Crew::Crew(size_t helpers) {
  while (threads_.size() < helpers) threads_.emplace_back([this] { help(); });
}

Crew::~Crew() {
  stopping_ = true;
  call_.ring();
  for (std::thread& thread : threads_) thread.join();
}

void Crew::standBy(Nanos until) {
  if (standByUntil_.exchange(until) != until) call_.ring();
}

void Crew::start(Job job, bool callHelpers) {
  job_ = std::move(job);
  doneParts_ = 0;
  nextPart_ = 0;
  if (standByUntil_.exchange(0) > monotonicNow() || callHelpers) call_.ring();
}

void Crew::finish() {
  doPartsLeft();
  // The helper that is still at work may be waiting for this very core.
  while (doneParts_ < kParts) std::this_thread::yield();
}

void Crew::doPartsLeft() {
  for (size_t part = nextPart_; part < kParts;) {
    if (!nextPart_.compare_exchange_weak(part, part + 1)) continue;
    job_(part);
    ++doneParts_;
    part = nextPart_;
  }
}

void Crew::help() {
  pthread_setname_np(pthread_self(), "frame-copy");
  for (Doorbell::Ticket ticket = call_.ticket(); !stopping_; ticket = call_.ticket()) {
    const Nanos until = standByUntil_;
    doPartsLeft();
    call_.spin(ticket, until);
    call_.sleep(ticket);
  }
}

}  // namespace steadyframe

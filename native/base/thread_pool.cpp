#include "base/thread_pool.h"

#include <pthread.h>

namespace steadyframe {

ThreadPool::ThreadPool(size_t workers) {
  while (threads_.size() < workers) threads_.emplace_back([this] { runWorker(); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  notifier_.notify();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::standBy(Nanos until) {
  if (standByUntil_.exchange(until) != until) notifier_.notify();
}

void ThreadPool::start(Job job, bool wakeWorkers) {
  job_ = std::move(job);
  doneParts_ = 0;
  nextPart_ = 0;
  if (standByUntil_.exchange(0) > monotonicNow() || wakeWorkers) notifier_.notify();
}

void ThreadPool::finish() {
  runRemainingParts();
  // A worker that is still running a part may be waiting for this core.
  while (doneParts_ < kParts) std::this_thread::yield();
}

void ThreadPool::runRemainingParts() {
  for (size_t part = nextPart_; part < kParts;) {
    if (!nextPart_.compare_exchange_weak(part, part + 1)) continue;
    job_(part);
    ++doneParts_;
    part = nextPart_;
  }
}

void ThreadPool::runWorker() {
  pthread_setname_np(pthread_self(), "frame-copy");
  for (Notifier::Epoch epoch = notifier_.epoch(); !stopping_; epoch = notifier_.epoch()) {
    const Nanos until = standByUntil_;
    runRemainingParts();
    notifier_.spin(epoch, until);
    notifier_.sleep(epoch);
  }
}

}  // namespace steadyframe

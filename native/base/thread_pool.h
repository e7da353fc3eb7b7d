#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "base/notifier.h"

namespace steadyframe {

// Runs one short job in parts, on the calling thread and the workers. Any free thread takes the next part, so the job
// never waits for a worker that is slow to wake. All calls must come from one thread.
class ThreadPool {
 public:
  static constexpr size_t kParts = 32;
  using Job = std::function<void(size_t part)>;

  explicit ThreadPool(size_t workers);
  ~ThreadPool();

  size_t workers() const { return threads_.size(); }

  // Keeps the workers spinning until the next job or `until`, because waking them takes about as long as a job.
  void standBy(Nanos until);
  // The previous job must be finished. Without `wakeWorkers`, only workers that are already awake take part.
  void start(Job job, bool wakeWorkers);
  // Runs parts on the calling thread, and returns when all are done.
  void finish();

  // Finishes the job at the end of a scope, so that no worker still reads memory that an exception is about to free.
  class FinishGuard {
   public:
    explicit FinishGuard(ThreadPool& pool) : pool_(pool) {}
    FinishGuard(const FinishGuard&) = delete;
    ~FinishGuard() { pool_.finish(); }

   private:
    ThreadPool& pool_;
  };

 private:
  void runWorker();
  void runRemainingParts();

  Job job_;
  std::atomic<size_t> nextPart_{kParts};
  std::atomic<size_t> doneParts_{kParts};
  std::atomic<Nanos> standByUntil_{0};
  std::atomic<bool> stopping_{false};
  Notifier notifier_;
  std::vector<std::thread> threads_;
};

}  // namespace steadyframe

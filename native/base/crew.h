#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "base/doorbell.h"

namespace steadyframe {

// Threads that share one short job with their owner. Whoever is free takes the next part, so nobody waits for a
// helper that is slow to wake. One thread makes every call.
class Crew {
 public:
  static constexpr size_t kParts = 32;
  using Job = std::function<void(size_t part)>;

  explicit Crew(size_t helpers);
  ~Crew();

  size_t helpers() const { return threads_.size(); }

  // Keeps the helpers running until the next job or this moment, as waking them takes about as long as a job.
  void standBy(Nanos until);
  // The job before must be finished. Without `callHelpers`, only those that are running take part.
  void start(Job job, bool callHelpers);
  // Takes part until every part is done.
  void finish();

  // Finishes the job on leaving a scope, so that no helper still reads what a failure is about to free.
  class Finishing {
   public:
    explicit Finishing(Crew& crew) : crew_(crew) {}
    Finishing(const Finishing&) = delete;
    ~Finishing() { crew_.finish(); }

   private:
    Crew& crew_;
  };

 private:
  void help();
  void doPartsLeft();

  Job job_;
  std::atomic<size_t> nextPart_{kParts};
  std::atomic<size_t> doneParts_{kParts};
  std::atomic<Nanos> standByUntil_{0};
  std::atomic<bool> stopping_{false};
  Doorbell call_;
  std::vector<std::thread> threads_;
};

}  // namespace steadyframe

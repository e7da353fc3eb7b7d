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
  // The job before must be finished in full. Without `callHelpers`, only those that are running take part.
  void start(Job job, bool callHelpers);
  // Returns when the first `parts` parts are done.
  void finish(size_t parts);

 private:
  void help();
  bool doNextBefore(size_t end);

  Job job_;
  std::atomic<size_t> nextPart_{kParts};
  std::atomic<uint64_t> doneParts_{0};
  std::atomic<Nanos> standByUntil_{0};
  std::atomic<bool> stopping_{false};
  Doorbell call_;
  std::vector<std::thread> threads_;
};

}  // namespace steadyframe

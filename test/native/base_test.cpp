#include <sys/resource.h>

#include <future>
#include <numeric>

#include "base/bounded_queue.h"
#include "base/crew.h"
#include "base/side_thread.h"
#include "check.h"

using namespace steadyframe;

TEST("a bounded queue keeps the newest items in order, and counts the rest") {
  check::Random random(1);
  for (int round = 0; round < 200; ++round) {
    const int capacity = random.between(1, 20);
    BoundedQueue<int> queue(capacity);
    uint64_t lost = 0;
    for (int burst = 0; burst < 5; ++burst) {
      const int pushed = random.between(0, 40);
      for (int item = 0; item < pushed; ++item) queue.push(item);
      std::deque<int> expected(std::min(pushed, capacity));
      std::iota(expected.begin(), expected.end(), pushed - static_cast<int>(expected.size()));
      lost += pushed - expected.size();
      CHECK(queue.drain() == expected);
      CHECK_THAT(queue.dropped(), ==, lost);
    }
  }
}

TEST("a crew does each part once, with any number of helpers") {
  check::Random random(2);
  for (const size_t helpers : {0, 1, 5}) {
    Crew crew(helpers);
    int done[Crew::kParts] = {};
    for (int job = 1; job <= 200; ++job) {
      if (random.flip()) crew.standBy(monotonicNow() + random.between(0, 100) * kMicrosecond);
      crew.start([&](size_t part) { ++done[part]; }, random.flip());
      crew.finish();
      for (const int times : done) CHECK_THAT(times, ==, job);
    }
  }
}

TEST("a failure leaves no job half done") {
  Crew crew(2);
  std::atomic<size_t> done{0};
  try {
    const Crew::Finishing finishing(crew);
    crew.start([&](size_t) { ++done; }, false);
    throw std::runtime_error("a launch failed");
  } catch (const std::runtime_error&) {
  }
  CHECK_THAT(done.load(), ==, Crew::kParts);
}

TEST("helpers that are called do the whole job without their owner") {
  Crew crew(1);
  std::atomic<size_t> done{0};
  crew.start([&](size_t) { ++done; }, true);
  const Nanos deadline = monotonicNow() + 60 * kSecond;
  while (done < Crew::kParts && monotonicNow() < deadline) std::this_thread::yield();
  CHECK_THAT(done.load(), ==, Crew::kParts);
}

TEST("a side thread alone is of low priority, takes urgent tasks first, and refuses more than it has room for") {
  const int usual = getpriority(PRIO_PROCESS, 0);
  std::promise<int> niceness;
  std::promise<void> allPosted, allDone;
  std::string order;
  SideThread thread("side", 2);
  thread.post(SideThread::Place::kLast, [&] {
    niceness.set_value(getpriority(PRIO_PROCESS, 0));
    allPosted.get_future().wait();
  });
  const int lowered = niceness.get_future().get();
  thread.post(SideThread::Place::kLast, [&] {
    order += "last";
    allDone.set_value();
  });
  thread.post(SideThread::Place::kFirst, [&] { order += "first "; });
  const bool tookThird = thread.post(SideThread::Place::kFirst, [&] { order += "third "; });
  allPosted.set_value();
  allDone.get_future().wait();
  CHECK(!tookThird && order == "first last");
  CHECK_THAT(lowered, ==, std::min(19, usual + 10));
  CHECK_THAT(getpriority(PRIO_PROCESS, 0), ==, usual);
}

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace steadyframe {

// A thread of low priority, for work that must never compete with a frame on equal terms.
class SideThread {
 public:
  using Task = std::function<void()>;
  enum class Place { kFirst, kLast };

  SideThread(const char* name, size_t capacity);
  // Waits for the task under way, and forgets the rest.
  ~SideThread();

  // False, with the task left undone, while `capacity` others wait. A task must not throw.
  bool post(Place place, Task task);

 private:
  void run(const char* name);
  Task next();

  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Task> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace steadyframe

#include "base/side_thread.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

namespace steadyframe {
namespace {

// A tenth of an ordinary thread's share. With less, a model that fills every core would leave it none.
constexpr int kNiceness = 10;

}  // namespace

SideThread::SideThread(const char* name, size_t capacity) : capacity_(capacity), thread_([this, name] { run(name); }) {}

SideThread::~SideThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_one();
  thread_.join();
}

bool SideThread::post(Place place, Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (tasks_.size() >= capacity_) return false;
    tasks_.insert(place == Place::kFirst ? tasks_.begin() : tasks_.end(), std::move(task));
  }
  posted_.notify_one();
  return true;
}

void SideThread::run(const char* name) {
  // On Linux both hold for this thread alone. A batch thread that wakes takes the core from nobody.
  const sched_param none{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &none);
  [[maybe_unused]] const int niceness = nice(kNiceness);
  pthread_setname_np(pthread_self(), name);
  while (const Task task = next()) task();
}

SideThread::Task SideThread::next() {
  std::unique_lock lock(mutex_);
  posted_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
  if (stopping_) return nullptr;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace steadyframe

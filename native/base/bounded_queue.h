#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>

namespace steadyframe {

// Passes items from one thread to another. When it is full, the oldest item is dropped and counted.
template <class Item>
class BoundedQueue {
 public:
  explicit BoundedQueue(size_t capacity) : capacity_(capacity) {}

  void push(Item item) {
    const std::lock_guard lock(mutex_);
    if (items_.size() == capacity_) {
      items_.pop_front();
      ++dropped_;
    }
    items_.push_back(std::move(item));
  }

  std::deque<Item> drain() {
    std::deque<Item> drained;
    const std::lock_guard lock(mutex_);
    drained.swap(items_);
    return drained;
  }

  uint64_t dropped() const {
    const std::lock_guard lock(mutex_);
    return dropped_;
  }

 private:
  const size_t capacity_;
  mutable std::mutex mutex_;
  std::deque<Item> items_;
  uint64_t dropped_ = 0;
};

}  // namespace steadyframe

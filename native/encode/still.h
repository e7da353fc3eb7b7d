#pragma once

#include <mutex>

#include "image/frame.h"

namespace steadyframe {

// A frame that is kept for snapshots: first in its camera's buffer, and then as a copy.
class Still {
 public:
  explicit Still(Frame frame) : frame_(std::move(frame)) {}

  // Returns the copy, in CPU memory. Only one thread may call this. The first successful call makes the copy and
  // releases the camera's buffer. It throws after `release`.
  Frame copy();
  // Any thread may call this. It does not wait for a copy in progress.
  void release();

 private:
  std::mutex mutex_;
  Frame frame_;
  bool copied_ = false;
};

}  // namespace steadyframe

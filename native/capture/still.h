#pragma once

#include <mutex>

#include "image/frame.h"

namespace steadyframe {

// A frame that is kept for snapshots: first in its camera's buffer, and then as a copy.
class Still {
 public:
  explicit Still(Frame frame) : frame_(std::move(frame)) {}

  // The copy, in ordinary memory, for one thread only. The first call that succeeds makes it, and gives the camera its
  // buffer back. It throws once the still has been released.
  Frame copy();
  // For any thread. It does not wait for a copy that is under way.
  void release();

 private:
  std::mutex mutex_;
  Frame frame_;
  bool copied_ = false;
};

}  // namespace steadyframe

#pragma once

#include "pipeline/inference.h"
#include "pipeline/wake_planner.h"

namespace steadyframe {

// One model in the frame loop, with the regions that wait for it and the batches that it is running. Each model has its
// own queue, so a slow one holds up no other. A camera has at most two frames in it, which bounds it.
class ModelQueue {
 public:
  ModelQueue(std::unique_ptr<Detector> detector, OptionalSpec spec);

  Detector& detector() { return *detector_; }
  const OptionalSpec& spec() const { return spec_; }
  bool readsGpuFrames() const { return readsGpuFrames_; }
  std::vector<Inference::Request>& waiting() { return waiting_; }
  WakePlanner& planner() { return planner_; }
  void notifyWhenDone(std::function<void()> done) { polled_ = !detector_->notifyWhenDone(std::move(done)); }

  bool isRunning() const { return !batches_.empty(); }
  // When the oldest batch began, or kNever.
  Nanos runningSince() const { return isRunning() ? std::max(batches_.front().at, lastFinish_) : kNever; }
  bool hasFreeSlot() const { return batches_.size() < detector_->capacity(); }
  // Whether the next batch has room for another camera's frame.
  bool takesFrame() const;
  // Only a full batch is queued behind a running one. Any other could not start sooner, and may still grow.
  bool shouldSubmit() const { return waiting_.size() >= (isRunning() ? detector_->maxBatch() : 1); }

  // Submits as many of the waiting regions as one batch holds.
  void submit();
  bool oldestIsDone() { return isRunning() && detector_->oldestIsDone(); }
  // Hands each item of the oldest batch to its frame. `onFrameRead` is called after each frame's items, so that its
  // result need not wait for the rest of the batch.
  void finishOldest(const std::function<void()>& onFrameRead);
  // When to look at the oldest batch again. There is no need if the detector notifies.
  std::optional<IdleAction> nextPoll(Nanos now) const;

  // Destroys the detector. Returns the requests that it has not answered.
  std::vector<Inference::Request> abandon();

 private:
  struct Batch {
    size_t size;
    Nanos at;
  };

  void warmSelectionCache();
  bool hasOneFrame() const;

  std::unique_ptr<Detector> detector_;
  const OptionalSpec spec_;
  const bool readsGpuFrames_;
  bool polled_ = true;
  std::vector<Inference::Request> waiting_;
  std::vector<Inference::Request> submitted_;
  std::vector<Batch> batches_;
  std::vector<Region> regions_;
  std::vector<Box> candidates_;
  std::vector<Detection> warmingBoxes_;
  std::vector<SlidingWindow<9>> networkTimes_;  // For each size of batch.
  Nanos lastFinish_ = 0;
  WakePlanner planner_;
};

}  // namespace steadyframe

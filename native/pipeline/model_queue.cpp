#include "pipeline/model_queue.h"

namespace steadyframe {
namespace {

// Waking from sleep is slow and variable, so the loop spins for the last part of the network's run.
constexpr Nanos kSpinBeforeDone = 1500 * kMicrosecond;
constexpr Nanos kPollWithoutSpinning = 50 * kMicrosecond;
constexpr Nanos kPollWhenLate = 200 * kMicrosecond;
constexpr size_t kCacheWarmingBoxes = 64;

bool isFirstStage(const Inference::Request& request) {
  return request.stage == Inference::kFirstStage;
}

}  // namespace

ModelQueue::ModelQueue(std::unique_ptr<Detector> detector, OptionalSpec spec)
    : detector_(std::move(detector)),
      spec_(std::move(spec)),
      readsGpuFrames_(detector_->readsGpuFrames()),
      networkTimes_(detector_->maxBatch() + 1) {
  if (spec_) candidates_.reserve(spec_->output.rows);
}

bool ModelQueue::takesFrame() const {
  // Crops are not counted, or they could keep out the cameras that use this model as their first.
  const size_t regions = std::count_if(waiting_.begin(), waiting_.end(), isFirstStage);
  return regions < (detector_->batchesFrames() ? detector_->maxBatch() : 1);
}

void ModelQueue::submit() {
  const auto end = waiting_.begin() + std::min(waiting_.size(), detector_->maxBatch());
  float minScore = 1;
  regions_.clear();
  for (auto request = waiting_.begin(); request != end; ++request) {
    regions_.push_back({request->owner->frame.get(), request->rect});
    minScore = std::min(minScore, request->owner->plan->minScore);
  }
  if (spec_) detector_->setMinScore(minScore);
  detector_->submit(regions_);
  batches_.push_back({regions_.size(), monotonicNow()});
  submitted_.insert(submitted_.end(), waiting_.begin(), end);
  waiting_.erase(waiting_.begin(), end);
  if (spec_ && polled_ && batches_.size() == 1 && !detector_->oldestIsDone()) warmSelectionCache();
}

// After an idle gap the NMS code is no longer in cache. Running it on old boxes while the GPU works reloads it at no
// cost.
void ModelQueue::warmSelectionCache() {
  candidates_.resize(std::min(candidates_.size(), kCacheWarmingBoxes));
  const Letterbox whole = letterbox(spec_->input.size, spec_->input);
  warmingBoxes_ = selectDetections(candidates_, spec_->selection, whole, std::move(warmingBoxes_)).boxes;
}

void ModelQueue::finishOldest(const std::function<void()>& onFrameRead) {
  lastFinish_ = monotonicNow();
  // The device can run the next batch while this one is read.
  if (hasFreeSlot() && !waiting_.empty()) submit();

  const size_t size = batches_.front().size;
  const Nanos lastArrival = submitted_[size - 1].owner->result.timing.arrival;
  const Nanos start = monotonicNow();
  Decoder* const decoder = detector_->collect();
  StageTimes times = detector_->stageTimes();
  const Nanos postOnDevice = times.post;
  for (size_t item = 0; item < size; ++item) {
    const Inference::Request request = submitted_.front();
    Inference& owner = *request.owner;
    if (decoder && spec_) owner.read(request, *decoder, static_cast<int>(item), *spec_, candidates_);
    submitted_.erase(submitted_.begin());
    --owner.unanswered;
    if (item + 1 < size && submitted_.front().owner == &owner) continue;
    owner.lastAnswer = monotonicNow();
    times.post = postOnDevice + owner.lastAnswer - start;
    if (isFirstStage(request)) owner.addBatch(times, size);
    onFrameRead();
  }
  networkTimes_[size].add(times.infer);
  planner_.frameDone(lastArrival, times.pre + times.infer + times.post, monotonicNow());
  batches_.erase(batches_.begin());
}

bool ModelQueue::hasOneFrame() const {
  return submitted_.front().owner == (waiting_.empty() ? submitted_ : waiting_).back().owner;
}

std::optional<IdleAction> ModelQueue::nextPoll(Nanos now) const {
  if (!isRunning() || !polled_) return std::nullopt;
  const SlidingWindow<9>& times = networkTimes_[batches_.front().size];
  const Nanos earliest = runningSince() + times.quantile(0);
  if (now < earliest - kSpinBeforeDone) return IdleAction{IdleAction::kSleep, earliest - kSpinBeforeDone};
  if (now > runningSince() + 2 * times.median() + kSpinBeforeDone) {
    return IdleAction{IdleAction::kSleep, now + kPollWhenLate};
  }
  // With several cameras at work their threads need the core, and a full GPU would keep the loop spinning for good.
  if (detector_->spinsWhileWaiting() && hasOneFrame()) return IdleAction{IdleAction::kSpin, now + kMicrosecond};
  return IdleAction{IdleAction::kSleep, std::max(earliest, now + kPollWithoutSpinning)};
}

std::vector<Inference::Request> ModelQueue::abandon() {
  detector_.reset();
  submitted_.insert(submitted_.end(), waiting_.begin(), waiting_.end());
  return std::move(submitted_);
}

}  // namespace steadyframe

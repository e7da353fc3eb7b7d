#include <pthread.h>
#include <sys/prctl.h>

#include <utility>

#include "base/crash_report.h"
#include "pipeline/frame_loop.h"

// The part of FrameLoop that runs on its own thread.
namespace steadyframe {

void FrameLoop::run() {
  pthread_setname_np(pthread_self(), "frame-loop");
  tagThread(kFrameLoopTag);
  // By default the kernel may end a sleep 50 microseconds late.
  prctl(PR_SET_TIMERSLACK, 1);
  try {
    while (running_) step();
  } catch (const std::exception& error) {
    if (running_) onFailure_(error.what(), kOwnModel);
  }
  std::unique_lock lock(mutex_);
  running_ = false;
  tasks_.clear();
  auto models = std::exchange(models_, {});
  lock.unlock();
  // A device may still be reading the frames.
  models.clear();
  inferences_.clear();
}

void FrameLoop::step() {
  const Notifier::Epoch epoch = stateChanged_.epoch();
  if (!running_) return;
  call_.since = monotonicNow();
  const bool finished = forEachModel(&FrameLoop::finishOldest);
  const bool ranTask = runTask();
  const bool submitted = forEachModel(&FrameLoop::submitNext);
  noteOldestBatch();
  if (!finished && !ranTask && !submitted) wait(epoch);
}

// Returns false if the model has failed.
template <class Work>
bool FrameLoop::withModel(ModelId id, Work&& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    if (id == kOwnModel || !running_) throw;
    fail(id, error.what());
    return false;
  }
}

// Returns whether any model had work.
bool FrameLoop::forEachModel(bool (FrameLoop::*work)(ModelId, ModelQueue&)) {
  bool worked = false;
  for (auto next = models_.begin(); next != models_.end();) {
    // A model that fails leaves the map.
    const auto entry = next++;
    if (!withModel(entry->first, [&] { worked |= (this->*work)(entry->first, *entry->second); })) worked = true;
  }
  return worked;
}

void FrameLoop::noteOldestBatch() {
  const auto isOlder = [](const auto& a, const auto& b) { return a.second->runningSince() < b.second->runningSince(); };
  const auto oldest = std::min_element(models_.begin(), models_.end(), isOlder);
  oldestBatch_.since = oldest == models_.end() ? kNever : oldest->second->runningSince();
  if (oldest != models_.end()) oldestBatch_.model = oldest->first;
}

// Lets a crash or a hang be traced to the model.
void FrameLoop::enter(ModelId id) {
  if (call_.model == id) return;
  call_.model = id;
  tagThread(kFrameLoopTag + id % kModelTags);
}

// The frames that had it as their first model are lost. Those that had it as a second stage go on without it.
void FrameLoop::fail(ModelId id, const std::string& message) {
  for (const Inference::Request& request : detach(id)->abandon()) --request.owner->unanswered;
  for (auto inference = inferences_.begin(); inference != inferences_.end();) {
    const bool isLost = inference->inFirstStage && inference->plan->model == id;
    inference = isLost ? drop(inference) : std::next(inference);
  }
  advanceFrames();
  onFailure_(message, id);
}

bool FrameLoop::runTask() {
  std::unique_lock lock(mutex_);
  const auto isReady = [this](const Task& task) {
    return std::none_of(inferences_.begin(), inferences_.end(),
                        [&](const Inference& inference) { return inference.plan->uses(task.model); });
  };
  const auto ready = std::find_if(tasks_.begin(), tasks_.end(), isReady);
  if (ready == tasks_.end()) return false;
  Task task = std::move(*ready);
  tasks_.erase(ready);
  lock.unlock();
  task.run();
  return true;
}

bool FrameLoop::mayStart(CameraId id, ModelId model) const {
  const auto& plan = cameras_.at(id)->plan;
  if (plan->model != model) return false;
  if (std::any_of(tasks_.begin(), tasks_.end(), [&](const Task& task) { return plan->uses(task.model); })) return false;

  // A camera's second frame may follow its first through one model, which keeps their results in order. A frame in GPU
  // memory is never followed, because those come from a small pool.
  size_t started = 0;
  for (const Inference& inference : inferences_) {
    if (inference.result.camera != id) continue;
    if (++started == 2 || inference.plan != plan || !plan->secondStages.empty() || inference.frame->onGpu())
      return false;
  }
  return true;
}

bool FrameLoop::startFrame(ModelId id, ModelQueue& model) {
  std::unique_lock lock(mutex_);
  std::optional<Job> job = scheduler_.take([this, id](CameraId camera) { return mayStart(camera, id); });
  if (!job) return false;
  std::shared_ptr<const CameraPlan> plan = cameras_.at(job->camera)->plan;
  // It arrived while the camera had a model on the GPU.
  const bool isUnreadable = job->frame->onGpu() && !model.readsGpuFrames();
  if (isUnreadable) scheduler_.countDropped(job->camera);
  lock.unlock();
  frameTaken_.notify();
  if (isUnreadable) return true;

  if (spareInferences_.empty()) spareInferences_.emplace_back();
  inferences_.splice(inferences_.end(), spareInferences_, spareInferences_.begin());
  inferences_.back().start(std::move(*job), std::move(plan), model.spec(), model.waiting());
  return true;
}

// A batch takes the frames that are waiting now. It never waits for more.
bool FrameLoop::submitNext(ModelId id, ModelQueue& model) {
  if (!model.hasFreeSlot()) return false;
  while (model.takesFrame() && startFrame(id, model)) continue;
  if (!model.shouldSubmit()) return false;
  enter(id);
  model.submit();
  return true;
}

bool FrameLoop::finishOldest(ModelId id, ModelQueue& model) {
  if (!model.oldestIsDone()) return false;
  enter(id);
  model.finishOldest([this] { advanceFrames(); });
  shareBudgets(model);
  return true;
}

void FrameLoop::advanceFrames() {
  for (auto inference = inferences_.begin(); inference != inferences_.end();) {
    if (inference->unanswered == 0 && inference->inFirstStage) {
      inference->finishFirstStage(merger_);
      if (!inference->plan->secondStages.empty()) startSecondStages(*inference);
    }
    inference = inference->unanswered == 0 ? report(inference) : std::next(inference);
  }
}

void FrameLoop::startSecondStages(Inference& inference) {
  const Result& result = inference.result;
  std::unique_lock lock(mutex_);
  const auto found = cameras_.find(result.camera);
  if (found == cameras_.end()) return;
  const std::shared_ptr<Camera> camera = found->second;
  lock.unlock();

  const std::vector<SecondStage>& stages = inference.plan->secondStages;
  if (camera->scheduledPlan != inference.plan) {
    camera->scheduledPlan = inference.plan;
    camera->cropSchedulers.assign(stages.size(), {});
  }
  size_t waiting = 0;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    ModelQueue* const model = find(stages[stage].model);
    if (!model || !model->spec() || (inference.frame->onGpu() && !model->readsGpuFrames())) continue;
    waiting += camera->cropSchedulers[stage].choose(result.detections, result.strong, stages[stage].policy,
                                                    result.timing.time, chosenCrops_);
    inference.startSecondStage(static_cast<int>(stage), chosenCrops_, *model->spec(), model->waiting());
  }
  lock.lock();
  camera->counters.crops += inference.unanswered;
  camera->counters.deferred += waiting;
  camera->counters.waiting = waiting;
}

FrameLoop::Inferences::iterator FrameLoop::report(Inferences::iterator inference) {
  Result& result = inference->result;
  result.total = inference->lastAnswer - result.timing.arrival;
  if (!inference->plan->secondStages.empty()) result.secondStages = inference->lastAnswer - inference->firstStageEnd;

  std::unique_lock lock(mutex_);
  const auto found = cameras_.find(result.camera);
  const std::shared_ptr<Camera> camera = found == cameras_.end() ? nullptr : found->second;
  if (camera && camera->holdsFrames && !result.detections.empty()) result.held = inference->frame;
  if (camera && inference->plan->idle) camera->newlySeen.assign(result.detections, result.strong, result.timing.time);
  if (camera && scheduler_.keepAsStill(result.camera, inference->frame)) result.still = std::move(inference->frame);
  lock.unlock();
  if (camera) camera->sink(std::move(result));
  return retire(inference);
}

FrameLoop::Inferences::iterator FrameLoop::drop(Inferences::iterator inference) {
  std::unique_lock lock(mutex_);
  if (cameras_.count(inference->result.camera)) scheduler_.countDropped(inference->result.camera);
  lock.unlock();
  return retire(inference);
}

FrameLoop::Inferences::iterator FrameLoop::retire(Inferences::iterator inference) {
  const auto next = std::next(inference);
  inference->frame.reset();
  inference->result.still.reset();
  inference->result.held.reset();
  spareInferences_.splice(spareInferences_.begin(), inferences_, inference);
  return next;
}

void FrameLoop::shareBudgets(ModelQueue& model) {
  for (const auto& [id, other] : models_) {
    if (other->readsGpuFrames() == model.readsGpuFrames()) other->planner().shareDeviceWith(model.planner());
  }
}

void FrameLoop::wait(Notifier::Epoch epoch) {
  const Nanos now = monotonicNow();
  std::optional<IdleAction> soonest;
  for (const auto& [id, model] : models_) {
    const std::optional<IdleAction> poll = model->nextPoll(now);
    if (poll && (!soonest || poll->until < soonest->until)) soonest = poll;
  }
  if (!soonest) return idle(epoch);
  if (soonest->kind == IdleAction::kSpin) return stateChanged_.spin(epoch, soonest->until);
  stateChanged_.sleep(epoch, soonest->until);
}

// No GPU is working, though a model on the CPU may be.
void FrameLoop::idle(Notifier::Epoch epoch) {
  std::unique_lock lock(mutex_);
  const Nanos start = monotonicNow();
  const Forecast forecast = scheduler_.forecast(start, [this](CameraId camera) {
    const ModelQueue& model = *find(cameras_.at(camera)->plan->model);
    return inferences_.empty() || (model.readsGpuFrames() && !model.isRunning());
  });
  const ModelId id = forecast.next ? cameras_.at(forecast.camera)->plan->model : kOwnModel;
  ModelQueue* const model = find(id);
  const IdleAction action = model ? model->planner().plan(start, wakeMode_, forecast) : IdleAction{IdleAction::kSleep};
  lock.unlock();

  if (action.kind == IdleAction::kWake) {
    if (stateChanged_.epoch() != epoch) return;
    const bool woken = withModel(id, [&] {
      enter(id);
      model->detector().wake(action.mode);
    });
    if (!woken) return;
    const Nanos end = monotonicNow();
    model->planner().wakeDone(action.mode, start, end, *forecast.next);
    shareBudgets(*model);
    lock.lock();
    ++stats_.wakeUps;
    stats_.wakeTime += end - start;
    return;
  }
  call_.since = kNever;
  if (action.kind == IdleAction::kSleep) return stateChanged_.sleep(epoch, action.until);
  stateChanged_.spin(epoch, action.until);
  lock.lock();
  stats_.spinTime += monotonicNow() - start;
}

}  // namespace steadyframe

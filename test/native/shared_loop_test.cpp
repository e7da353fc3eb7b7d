#include <cstdlib>
#include <set>

#include "base/bounded_queue.h"
#include "check.h"
#include "pipeline/frame_loop.h"
#include "wait_until.h"

using namespace steadyframe;

namespace {

thread_local size_t allocations = 0;

}  // namespace

// These replace the library's own for the whole program.
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  if (void* const memory = malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept {
  free(memory);
}

namespace {

// What a test sets for a model, and sees of it.
struct Model {
  std::atomic<size_t> capacity{1};
  std::atomic<bool> stalls{false};
  std::atomic<bool> fails{false};
  std::atomic<size_t> submitted{0};
  std::atomic<bool> destroyed{false};
  BoundedQueue<std::vector<Rect>> batches{10000};
  std::vector<Box> boxes;
  std::function<void()> onRead = [] {};
  ModelId id = 0;

  std::vector<size_t> batchSizes() {
    std::vector<size_t> sizes;
    for (const auto& batch : batches.drain()) sizes.push_back(batch.size());
    return sizes;
  }
};

DetectorSpec specFor(Task task) {
  DetectorSpec spec;
  spec.input.size = spec.output.input = {1000, 1000};
  spec.output.task = task;
  spec.output.classes = 100;
  return spec;
}

// As a detector it finds the model's boxes. As a classifier it gives a hundredth of the region's left edge.
class ScriptedDetector final : public Detector, private Decoder {
 public:
  ScriptedDetector(Model& model, Task task, size_t maxBatch)
      : Decoder(BoundOutput{specFor(task).output}), model_(model), maxBatch_(maxBatch) {}
  ~ScriptedDetector() override { model_.destroyed = true; }

  std::string prepare() override { return {}; }
  size_t capacity() const override { return model_.capacity; }
  size_t maxBatch() const override { return maxBatch_; }
  bool oldestIsDone() override { return !model_.stalls; }
  StageTimes stageTimes() override { return {0, kMicrosecond, 0}; }
  void wake(WakeMode) override {}
  void runBareNetwork(size_t) override {}

  void submit(const std::vector<Region>& regions) override {
    const size_t before = allocations;
    rects_.clear();
    for (const Region& region : regions) rects_.push_back(region.rect);
    model_.batches.push(rects_);
    ++model_.submitted;
    // What a test records is not the loop's doing.
    allocations = before;
  }

  Decoder* collect() override {
    if (model_.fails) throw std::runtime_error("it broke");
    return this;
  }

 private:
  void run(std::vector<Box>& candidates, int) override {
    model_.onRead();
    candidates = model_.boxes;
  }

  Keypoint keypointOf(int, int) override { throw std::logic_error("no keypoints"); }
  const float* maskLogits(int, const std::vector<MaskPatch>&) override { throw std::logic_error("no masks"); }

  OutputField extrasOf(int item) override {
    scores_.assign(100, 0);
    scores_.at(rects_.at(item).left / 100) = 1;
    OutputField field;
    field.start = scores_.data();
    return field;
  }

  Model& model_;
  const size_t maxBatch_;
  std::vector<Rect> rects_;
  std::vector<float> scores_;
};

Box boxAt(int column, float score = 0.9f, int label = 0) {
  return {100.0f * column + 20, 10, 100.0f * column + 80, 200, score, label, column};
}

struct Rig {
  Model& load(Task task = Task::kDetect, size_t maxBatch = 1, std::vector<Box> boxes = {}) {
    Model& model = models.emplace_back();
    model.boxes = std::move(boxes);
    FrameLoop spare(std::make_unique<ScriptedDetector>(model, task, maxBatch), specFor(task), [](auto&, auto) {});
    model.id = loop.takeModelOf(spare);
    return model;
  }

  static CameraPlan planFor(const Model& model) {
    CameraPlan plan;
    plan.id = plan.model = model.id;
    return plan;
  }

  void setPlan(CameraId camera, const CameraPlan& plan) { loop.setPlan(camera, std::make_shared<CameraPlan>(plan)); }

  CameraId addCamera(const CameraPlan& plan) {
    const CameraId camera = loop.addCamera({}, [this](Result&& result) {
      results.push(std::move(result));
      ++finished;
    });
    setPlan(camera, plan);
    return camera;
  }

  void deliver(CameraId camera) { loop.deliver(camera, frame, monotonicNow()); }

  // Stalls a batch of one frame, and lets the frames of `count` more cameras wait for the next.
  void queueBehindOne(Model& model, int count) {
    model.capacity = 2;
    model.stalls = true;
    for (int camera = 0; camera <= count; ++camera) {
      deliver(addCamera(planFor(model)));
      waitUntil([&] { return model.submitted == 1; });
    }
    // The loop has seen the frames by the time that it has loaded another model.
    load();
  }

  Result infer(CameraId camera) {
    const size_t before = finished;
    deliver(camera);
    waitUntil([&] { return finished > before; });
    return results.drain().back();
  }

  const Frame frame = [] {
    FrameView view;
    view.size = {1000, 1000};
    return std::make_shared<FrameView>(view);
  }();
  std::list<Model> models;
  std::atomic<size_t> finished{0};
  BoundedQueue<Result> results{100000};
  BoundedQueue<ModelId> failures{100};
  FrameLoop loop{nullptr, std::nullopt, [this](const std::string&, ModelId model) { failures.push(model); }};
};

}  // namespace

TEST("a batch takes the frames that are waiting, and does not wait for more") {
  Rig rig;
  Model& model = rig.load(Task::kDetect, 4);
  std::vector<CameraId> cameras;
  for (int count = 0; count < 7; ++count) cameras.push_back(rig.addCamera(rig.planFor(model)));
  model.stalls = true;
  rig.deliver(cameras[0]);
  waitUntil([&] { return model.submitted == 1; });
  for (size_t index = 1; index < cameras.size(); ++index) rig.deliver(cameras[index]);
  model.stalls = false;
  waitUntil([&] { return rig.finished == 7; });
  CHECK(model.batchSizes() == std::vector<size_t>({1, 4, 2}));
  CHECK_THAT(rig.results.drain()[1].batch, ==, 4u);
}

TEST("frames that come one by one during a batch share the next, unless they fill it") {
  Rig rig;
  Model& model = rig.load(Task::kDetect, 4);
  model.capacity = 3;
  model.stalls = true;
  for (int count = 0; count < 7; ++count) {
    rig.deliver(rig.addCamera(rig.planFor(model)));
    waitUntil([&] { return model.submitted == 1u + count / 4; });
    // The loop has seen the frame by the time that it has loaded another model.
    rig.load();
  }
  model.stalls = false;
  waitUntil([&] { return rig.finished == 7; });
  CHECK(model.batchSizes() == std::vector<size_t>({1, 4, 2}));
}

TEST("the next batch starts before one is read, and each result leaves before the next frame is read") {
  Rig rig;
  Model& model = rig.load(Task::kDetect, 4);
  std::vector<size_t> submitted, finished;
  model.onRead = [&] {
    submitted.push_back(model.submitted);
    finished.push_back(rig.finished);
  };
  rig.queueBehindOne(model, 3);
  model.stalls = false;
  waitUntil([&] { return rig.finished == 4; });
  CHECK(model.batchSizes() == std::vector<size_t>({1, 3}));
  CHECK(submitted == std::vector<size_t>({2, 2, 2, 2}));
  CHECK(finished == std::vector<size_t>({0, 1, 2, 3}));
}

TEST("a model that fails in the middle of a batch loses only the frames that were not yet read") {
  Rig rig;
  Model& model = rig.load(Task::kDetect, 4);
  model.onRead = [&] {
    if (rig.finished == 2) throw std::runtime_error("it broke");
  };
  rig.queueBehindOne(model, 3);
  model.stalls = false;
  waitUntil([&] { return rig.failures.drain() == std::deque{model.id}; });
  CHECK(rig.finished == 2 && rig.frame.use_count() == 1);
  for (CameraId camera = 0; camera < 4; ++camera) CHECK_THAT(rig.loop.counters(camera).dropped, ==, camera / 2);
}

TEST("the loop spins while a model runs the regions of one frame, and sleeps once there is another frame") {
  Model model;
  ModelQueue queue(std::make_unique<ScriptedDetector>(model, Task::kDetect, 16), specFor(Task::kDetect));
  CameraPlan plan;
  plan.grid = {2, 2};
  Inference first, second;
  const auto start = [&](Inference& inference) {
    Job job;
    job.frame = Rig().frame;
    inference.start(std::move(job), std::make_shared<CameraPlan>(plan), queue.spec(), queue.waiting());
  };
  start(first);
  queue.submit();
  CHECK(queue.nextPoll(queue.runningSince())->kind == IdleAction::kSpin);
  start(second);
  CHECK(queue.nextPoll(queue.runningSince())->kind == IdleAction::kSleep);
  queue.submit();
  CHECK(queue.nextPoll(queue.runningSince())->kind == IdleAction::kSleep);
}

TEST("a frame's tiles fill as many batches as they need, and give one result") {
  for (const auto& [maxBatch, sizes] : {std::pair{1, std::vector<size_t>(5, 1)}, {3, {3, 2}}, {16, {5}}}) {
    Rig rig;
    Model& model = rig.load(Task::kDetect, maxBatch);
    CameraPlan plan = rig.planFor(model);
    plan.grid = {2, 2};
    CHECK_THAT(rig.infer(rig.addCamera(plan)).stages.infer, ==, static_cast<Nanos>(sizes.size()) * kMicrosecond);
    CHECK(model.batchSizes() == sizes);
  }
}

TEST("each camera has its own crop and thresholds, and weak boxes never displace strong ones") {
  Rig rig;
  Model& model =
      rig.load(Task::kDetect, 1, {boxAt(0, 0.55f, 0), boxAt(1, 0.35f, 1), boxAt(2, 0.9f, 0), boxAt(3, 0.2f, 1)});
  CameraPlan plan = rig.planFor(model);
  plan.crop = {0.5, 0.5, 1, 1};
  plan.minScore = 0.3f;
  const Result cropped = rig.infer(rig.addCamera(plan));
  CHECK(cropped.strong == 3 && cropped.detections[0].left == 610 && cropped.detections[0].bottom == 600);

  plan.strongScores = {0.6f, 0.3f};
  plan.reportsWeakBoxes = true;
  const Result split = rig.infer(rig.addCamera(plan));
  CHECK(split.strong == 2 && split.detections.size() == 3 && split.detections[1].score == 0.35f);
  plan.maxDetections = 2;
  const Result limited = rig.infer(rig.addCamera(plan));
  CHECK(limited.strong == 2 && limited.detections[1].score == 0.35f && limited.cutoffScore == 0);
  plan.maxDetections = 1;
  CHECK_THAT(rig.infer(rig.addCamera(plan)).cutoffScore, ==, 0.35f);
}

TEST("the tracker gets 100 weak boxes, or as many as there are strong ones") {
  for (const auto& [strong, weak] : {std::pair(0, 100u), {300, 300u}, {900, 100u}}) {
    std::vector<Box> boxes;
    for (int row = 0; row < 1000; ++row)
      boxes.push_back({1.0f * row, 0, row + 1.0f, 9, row < strong ? 0.31f : 0.3f, 0, row});
    Rig rig;
    CameraPlan plan = rig.planFor(rig.load(Task::kDetect, 1, boxes));
    plan.strongScores = {0.3f};
    plan.reportsWeakBoxes = true;
    const Result result = rig.infer(rig.addCamera(plan));
    CHECK(static_cast<int>(result.strong) == strong && result.detections.size() == strong + weak);
  }
}

TEST("a second stage gets its detections in one batch, up to its limit, and the rest wait their turn") {
  Rig rig;
  Model& detector = rig.load(Task::kDetect, 1, {boxAt(0), boxAt(1), boxAt(2), boxAt(3), boxAt(4), boxAt(5, 0.9f, 1)});
  Model& classifier = rig.load(Task::kClassify, 8);
  CameraPlan plan = rig.planFor(detector);
  plan.secondStages = {{classifier.id, {{true}, 3600 * kSecond, 3}}};
  const CameraId camera = rig.addCamera(plan);

  std::multiset<int> answered;
  for (const size_t waiting : {2, 0, 0}) {
    const Result result = rig.infer(camera);
    for (const Detection& detection : result.detections) {
      for (const Attribute& attribute : detection.attributes) {
        CHECK_THAT(attribute.label, ==, detection.row);
        answered.insert(detection.row);
      }
    }
    CHECK(result.secondStages && result.stages.infer == kMicrosecond);
    CHECK_THAT(rig.loop.cropCounters(camera).waiting, ==, waiting);
  }
  CHECK(answered == std::multiset({0, 1, 2, 3, 4}));
  CHECK(classifier.batchSizes() == std::vector<size_t>({3, 2}));
  CHECK(rig.loop.cropCounters(camera).crops == 5 && rig.loop.cropCounters(camera).deferred == 2);
}

TEST("a model that stalls or fails holds up no other, and is named") {
  Rig rig;
  Model &good = rig.load(), &bad = rig.load();
  const CameraId first = rig.addCamera(rig.planFor(good)), second = rig.addCamera(rig.planFor(bad));
  bad.stalls = true;
  rig.deliver(second);
  waitUntil([&] { return rig.loop.stats().busyFor > 20 * kMillisecond && rig.loop.stats().busyModel == bad.id; });
  CHECK_THAT(rig.infer(first).camera, ==, first);

  bad.fails = true;
  bad.stalls = false;
  waitUntil([&] { return rig.failures.drain() == std::deque{bad.id}; });
  rig.deliver(second);
  CHECK(bad.destroyed && rig.loop.counters(second).dropped == 1 && rig.loop.counters(second).skipped == 1);
  CHECK_THAT(rig.infer(first).camera, ==, first);
}

TEST("a frame keeps its boxes when its second stage fails") {
  Rig rig;
  Model &detector = rig.load(Task::kDetect, 1, {boxAt(0), boxAt(1)}), &classifier = rig.load(Task::kClassify);
  CameraPlan plan = rig.planFor(detector);
  plan.secondStages = {{classifier.id, {{}, 0, 8}}};
  const CameraId camera = rig.addCamera(plan);
  classifier.fails = true;
  for (int frame = 0; frame < 2; ++frame) {
    const Result result = rig.infer(camera);
    CHECK(result.detections.size() == 2 && result.detections[0].attributes.empty());
  }
}

TEST("while models are swapped and plans change, each frame is counted once, comes in order and is released") {
  Rig rig;
  check::Random random(1);
  const auto loadPair = [&] {
    return std::pair(&rig.load(Task::kDetect, random.between(1, 5), {boxAt(1), boxAt(4)}),
                     &rig.load(Task::kClassify, random.between(1, 5)));
  };
  const auto randomPlan = [&](const auto& models) {
    CameraPlan plan = rig.planFor(*models.first);
    plan.grid = {random.between(1, 2), random.between(1, 2)};
    if (random.flip()) plan.secondStages = {{models.second->id, {{}, 0, 1000}}};
    return plan;
  };
  auto models = loadPair();
  std::vector<CameraId> cameras;
  for (int count = 0; count < 4; ++count) cameras.push_back(rig.addCamera(randomPlan(models)));

  std::atomic<bool> swapping{true};
  size_t delivered = 0;
  std::thread frames([&] {
    for (; swapping; std::this_thread::sleep_for(std::chrono::microseconds(50))) rig.deliver(cameras[delivered++ % 4]);
  });
  for (int swap = 0; swap < 30; ++swap) {
    waitUntil([&] { return models.first->submitted > 3; });
    const auto old = std::exchange(models, loadPair());
    for (const CameraId camera : cameras) rig.setPlan(camera, randomPlan(models));
    for (const Model* model : {old.second, old.first}) rig.loop.removeModel(model->id);
  }
  swapping = false;
  frames.join();

  size_t dropped = 0;
  for (const CameraId camera : cameras) dropped += rig.loop.counters(camera).dropped;
  waitUntil([&] { return rig.finished + dropped == delivered && rig.frame.use_count() == 1; });
  const auto isLoaded = [](const Model& model) { return !model.destroyed; };
  CHECK(rig.failures.drain().empty() && std::count_if(rig.models.begin(), rig.models.end(), isLoaded) == 2);
  uint64_t next[4] = {};
  for (const Result& result : rig.results.drain()) {
    CHECK_THAT(result.frame, >=, next[result.camera]);
    next[result.camera] = result.frame + 1;
    CHECK(!result.detections.empty());
    for (const Detection& found : result.detections) CHECK(found.attributes.empty() == !result.secondStages);
  }
}

TEST("once warm, the loop allocates only the boxes that it hands over, however many tiles there are") {
  for (const Grid grid : {Grid{1, 1}, Grid{4, 3}}) {
    Rig rig;
    CameraPlan plan = rig.planFor(rig.load(Task::kDetect, 4, {boxAt(0), boxAt(3), boxAt(9)}));
    plan.grid = grid;
    std::vector<size_t> counts(30);
    const CameraId camera = rig.loop.addCamera({}, [&](Result&& result) {
      counts[result.frame] = allocations;
      ++rig.finished;
    });
    rig.setPlan(camera, plan);
    for (size_t frame = 1; frame <= counts.size(); ++frame) {
      rig.deliver(camera);
      waitUntil([&] { return rig.finished == frame; });
    }
    CHECK_THAT(counts[29] - counts[9], ==, 20u);
  }
}

TEST("an idle camera is inferred from the very frame in which something moves") {
  Rig rig;
  CameraPlan plan = rig.planFor(rig.load());
  plan.idle = IdlePolicy{10 * kSecond, {}};
  const CameraId camera = rig.addCamera(plan);
  FrameView view;
  view.size = {64, 64};
  const std::vector<uint8_t> dark(64 * 64 * 3 / 2, 50), bright(dark.size(), 150);
  for (int frame = 0; frame < 50; ++frame) {
    const Frame next = std::make_shared<FrameView>(packedView(view, (frame < 37 ? dark : bright).data()));
    rig.loop.deliver(camera, next, kSecond + frame * kSecond / 10);
    waitUntil([&] { return rig.finished + rig.loop.counters(camera).idle == frame + 1u; });
  }
  std::vector<uint64_t> inferred;
  for (const Result& result : rig.results.drain()) {
    inferred.push_back(result.frame);
    CHECK_THAT(result.idleFrames, ==, result.frame == 37 ? 34u : 0u);
  }
  CHECK(inferred == std::vector<uint64_t>({0, 1, 2, 37, 38, 39}));
}

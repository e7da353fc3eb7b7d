// Needs a GPU: bench/gpu-check.sh runs it. The CPU code is the reference.
#include <algorithm>

#include "echo_network.h"
#include "image/preprocessor.h"
#include "output_layouts.h"
#include "random_data.h"
#include "runtime/cuda_detector.h"
#include "tasks/cpu_decoder.h"
#include "two_input_network.h"

using namespace steadyframe;

namespace {

std::vector<uint8_t> download(const void* from, size_t size, cudaStream_t stream) {
  std::vector<uint8_t> bytes(size);
  copyAsync(bytes.data(), from, size, stream);
  synchronise(stream);
  return bytes;
}

std::vector<uint8_t> preprocessOnCpu(const FrameView& frame, const InputSpec& input) {
  std::vector<uint8_t> tensor(input.bytes());
  Preprocessor(input, tensor.data()).run(frame);
  return tensor;
}

std::vector<Box> decodeOnGpu(const Outputs& outputs, DecodeCounters* counters, cudaStream_t stream) {
  std::vector<DeviceMemory> owners;
  std::vector<TensorMemory> tensors;
  for (const std::vector<uint8_t>& bytes : outputs.tensors) {
    tensors.push_back({owners.emplace_back(allocateOnDevice(bytes.size())).get(), bytes.size()});
    copyAsync(tensors.back().data, bytes.data(), bytes.size(), stream);
  }
  const PinnedMemory boxes = allocatePinned(sizeof(Box) * outputs.spec.maxCandidates());
  const PinnedMemory countMemory = allocatePinned(sizeof(unsigned));
  Box* const first = reinterpret_cast<Box*>(boxes.get());
  unsigned* const count = reinterpret_cast<unsigned*>(countMemory.get());
  *count = 1;
  launchDecode(bindOutput(outputs.spec, tensors), counters, first, count, stream);
  synchronise(stream);
  return {first, first + *count};
}

// Sends two frames at a time, with wake-ups between. Returns the warning from `prepare`, and counts later direct runs.
std::string detectEchoes(WhenCaptured behaviour, Optimisation optimisation, int& directRuns) {
  check::Random random(3);
  CudaDetector detector(std::make_unique<Echo>(behaviour, directRuns), kEchoSpec);
  const std::string note = detector.prepare();
  detector.setOptimisation(optimisation);
  directRuns = 0;
  for (int round = 0; round < 4; ++round) {
    // At the input's own size RGB passes through exactly, so no score can fall on the other side of the threshold.
    const RandomFrame frames[] = {{random, PixelFormat::kRgba, {64, 64}}, {random, PixelFormat::kBgr, {64, 64}}};
    for (const FrameView& frame : frames) detector.submit(frame);
    for (const FrameView& frame : frames) {
      std::vector<uint8_t> tensor = preprocessOnCpu(frame, kEchoSpec.input);
      std::vector<Box> expected, actual;
      CpuDecoder(kEchoSpec.output, {{tensor.data(), tensor.size()}}).run(expected);
      while (!detector.oldestIsDone()) continue;
      detector.collect(actual);
      CHECK_THAT(expected.size(), >, 100u);
      checkSameBoxes(actual, expected);
      CHECK_THAT(detector.stageTimes().pre, >, 0);
    }
    detector.wake(round % 2 ? WakeMode::kWhole : WakeMode::kTiny);
  }
  return note;
}

class TwoInputsOnGpu final : public GpuNetwork {
 public:
  ModelDescription describe() const override { return two_inputs::kTensors; }

  void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) override {
    inputs_ = inputs;
    outputs_ = outputs;
  }

  void enqueue(cudaStream_t stream) override {
    two_inputs::run(inputs_, outputs_,
                    [&](void* to, const void* from, size_t bytes) { copyAsync(to, from, bytes, stream); });
  }

 private:
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace

TEST("the pre-processing kernel agrees with the CPU for every format, through both kinds of upload") {
  check::Random random(1);
  const Stream stream = createStream();
  ThreadPool pool(3);
  FrameUploader uploader(pool);
  for (const PixelFormat format : kAllFormats) {
    for (const Size size : {Size{1920, 1080}, {406, 154}, {1919, 1081}, {333, 777}, {1, 1}, {7, 3}, {4096, 2160}}) {
      const RandomFrame frame(random, format, size);
      for (const bool pageable : {false, true}) {
        const InputSpec input = randomInput(random, random.flip() ? Size{416, 416} : Size{650, 387});
        const Sampling plan = planSampling(frame, input);
        const DeviceMemory tensor = allocateOnDevice(input.bytes());
        checkCuda(cudaMemsetAsync(tensor.get(), 0xff, input.bytes(), stream.get()), "poisoning");
        if (!pageable) uploader.stage(frame, plan, random.flip());
        const DeviceFrame uploaded =
            pageable ? uploader.uploadPageable(frame, stream.get()) : uploader.send(stream.get());
        launchPreprocess(uploaded, plan, input.precision, tensor.get(), stream.get());

        const auto actual = asPixels(input, download(tensor.get(), input.bytes(), stream.get()));
        pool.finish();
        const auto expected = asPixels(input, preprocessOnCpu(frame, input));
        const float tolerance = roundingOf(input);
        for (size_t index = 0; index < actual.size(); ++index) CHECK_NEAR(actual[index], expected[index], tolerance);
      }
    }
  }
}

TEST("the GPU fetches no part of a frame before it is copied, with or without workers, and after restaging") {
  check::Random random(2);
  const Stream stream = createStream();
  const InputSpec input = randomInput(random, {416, 416});
  const RandomFrame frames[] = {{random, PixelFormat::kNv12, {1920, 1080}}, {random, PixelFormat::kNv12, {1920, 1080}}};
  const DeviceMemory tensor = allocateOnDevice(input.bytes());
  const auto preprocessed = [&](const FrameView& frame, const DeviceFrame& uploaded) {
    launchPreprocess(uploaded, planSampling(frame, input), input.precision, tensor.get(), stream.get());
    return download(tensor.get(), input.bytes(), stream.get());
  };
  for (const size_t workers : {0, 1, 7}) {
    ThreadPool pool(workers);
    FrameUploader uploader(pool);
    std::vector<std::vector<uint8_t>> expected;
    for (const FrameView& frame : frames) {
      expected.push_back(preprocessed(frame, uploader.uploadPageable(frame, stream.get())));
    }
    // The two frames alternate, so a part that is fetched too early holds the other frame's pixels.
    for (int round = 0; round < 40; ++round) {
      const FrameView& frame = frames[round % 2];
      const auto checkSent = [&] {
        const ThreadPool::FinishGuard guard(pool);
        CHECK(preprocessed(frame, uploader.send(stream.get())) == expected[round % 2]);
      };
      uploader.stage(frame, planSampling(frame, input), round % 5 > 0);
      checkSent();
      if (random.flip()) continue;
      uploader.restage();
      checkSent();
    }
  }
}

TEST("the decoding kernel agrees with the CPU for every layout, from no box to every row") {
  const Stream stream = createStream();
  const DeviceMemory memory = allocateOnDevice(sizeof(DecodeCounters));
  checkCuda(cudaMemsetAsync(memory.get(), 0, sizeof(DecodeCounters), stream.get()), "clearing");
  DecodeCounters* const counters = reinterpret_cast<DecodeCounters*>(memory.get());
  forEachPlantedOutput([&](Outputs& outputs, const std::vector<Box>& planted) {
    const std::vector<Box> boxes = decodeOnGpu(outputs, counters, stream.get());
    checkSameBoxes(boxes, outputs.decode());
    checkSameBoxes(boxes, planted);
  });
  forEachNoisyOutput([&](Outputs& outputs) {
    for (const Box& box : decodeOnGpu(outputs, counters, stream.get())) checkValid(box, outputs.spec);
  });
}

TEST("a network with a second input and four outputs keeps that input through the warm-up, and runs as a graph") {
  CudaDetector detector(std::make_unique<TwoInputsOnGpu>(), two_inputs::spec());
  two_inputs::checkDetector(detector);
}

TEST("overlapping frames keep their own boxes, and the graph replaces every direct run") {
  int directRuns = 0;
  CHECK(detectEchoes(WhenCaptured::kWorks, Optimisation::kGraph, directRuns).empty());
  CHECK_THAT(directRuns, ==, 0);
}

TEST("the benchmark's lower optimisation levels give the same boxes, without the graph") {
  for (const Optimisation optimisation : {Optimisation::kNone, Optimisation::kPinned}) {
    int directRuns = 0;
    detectEchoes(WhenCaptured::kWorks, optimisation, directRuns);
    CHECK_THAT(directRuns, >=, 8);
  }
}

TEST("a network that refuses capture runs without a graph") {
  int directRuns = 0;
  CHECK(detectEchoes(WhenCaptured::kRefuses, Optimisation::kGraph, directRuns).find("no capture") != std::string::npos);
}

TEST("an empty graph is caught, and the network runs without a graph") {
  int directRuns = 0;
  CHECK(detectEchoes(WhenCaptured::kDoesNothing, Optimisation::kGraph, directRuns).find("other results") !=
        std::string::npos);
}

TEST("a network runs once on given tensors, and still serves a detector afterwards") {
  int directRuns = 0;
  const auto model = createCudaModel(std::make_unique<Echo>(WhenCaptured::kWorks, directRuns));
  const TensorBytes inputs{syntheticInput(model->describe().inputs[0], 5)};
  CHECK(model->runOnce(inputs) == inputs);
  CHECK(model->createDetector(kEchoSpec)->prepare().empty());
}

TEST("any network runs with its copies alone, at every optimisation level") {
  int directRuns = 0;
  const auto detector = createCudaModel(std::make_unique<Echo>(WhenCaptured::kWorks, directRuns))->createDetector({});
  CHECK(detector->prepare().empty());
  for (const Optimisation optimisation : {Optimisation::kNone, Optimisation::kPinned, Optimisation::kGraph}) {
    detector->setOptimisation(optimisation);
    directRuns = 0;
    detector->submit({});
    while (!detector->oldestIsDone()) continue;
    CHECK_THAT(detector->stageTimes().post, >, 0);
    CHECK_THAT(directRuns, ==, optimisation == Optimisation::kGraph ? 0 : 1);
  }
}

// Needs a GPU: bench/gpu-check.sh runs it. The CPU code is the reference.
#include <algorithm>

#include "boxes/cpu_decoder.h"
#include "cuda/cuda_detector.h"
#include "image/preprocessor.h"
#include "random_data.h"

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

void checkSameBoxes(std::vector<Box> actual, const std::vector<Box>& expected, float tolerance) {
  std::sort(actual.begin(), actual.end(), [](const Box& a, const Box& b) { return a.row < b.row; });
  CHECK_THAT(actual.size(), ==, expected.size());
  for (size_t index = 0; index < actual.size(); ++index) {
    const Box &a = actual[index], &b = expected[index];
    CHECK(a.row == b.row && a.label == b.label);
    CHECK_NEAR(a.score, b.score, 1e-6f);
    CHECK_THAT(std::abs(a.left - b.left) + std::abs(a.top - b.top), <=, tolerance);
    CHECK_THAT(std::abs(a.right - b.right) + std::abs(a.bottom - b.bottom), <=, tolerance);
  }
}

const DetectorSpec kEchoSpec{{{64, 64}, Precision::kFloat32, Fit::kCentre, false, 1.0f / 255, 0},
                             {OutputLayout::kPixelColumns, Precision::kFloat32, 2048, 2, {64, 64}, 0.5f},
                             {}};

enum class WhenCaptured { kWorks, kRefuses, kDoesNothing };

// A stand-in network whose output is its input.
class Echo final : public GpuNetwork {
 public:
  Echo(WhenCaptured behaviour, int& plainRuns) : behaviour_(behaviour), plainRuns_(plainRuns) {}

  ModelDescription describe() const override {
    return {{{"in", "float32", {1, 3, 64, 64}, 4}}, {{"out", "float32", {1, 6, 2048}, 4}}};
  }

  void bind(const std::vector<void*>& inputs, const std::vector<void*>& outputs) override {
    input_ = inputs[0];
    output_ = outputs[0];
  }

  void enqueue(cudaStream_t stream) override {
    cudaStreamCaptureStatus status;
    checkCuda(cudaStreamIsCapturing(stream, &status), "asking about capture");
    const bool captured = status != cudaStreamCaptureStatusNone;
    plainRuns_ += !captured;
    if (captured && behaviour_ == WhenCaptured::kRefuses) throw std::runtime_error("no capture");
    if (captured && behaviour_ == WhenCaptured::kDoesNothing) return;
    copyAsync(output_, input_, kEchoSpec.input.bytes(), stream);
  }

 private:
  const WhenCaptured behaviour_;
  int& plainRuns_;
  void* input_ = nullptr;
  void* output_ = nullptr;
};

// Sends two frames at a time, with wake-ups between. Gives the note from `prepare`, and counts later plain runs.
std::string detectEchoes(WhenCaptured behaviour, Remedy remedy, int& plainRuns) {
  check::Random random(3);
  CudaDetector detector(std::make_unique<Echo>(behaviour, plainRuns), kEchoSpec);
  const std::string note = detector.prepare();
  detector.limitRemedies(remedy);
  plainRuns = 0;
  for (int round = 0; round < 4; ++round) {
    // At the input's own size RGB passes through exactly, so no score can fall on the other side of the threshold.
    const RandomFrame frames[] = {{random, PixelFormat::kRgba, {64, 64}}, {random, PixelFormat::kBgr, {64, 64}}};
    for (const FrameView& frame : frames) detector.submit(frame);
    for (const FrameView& frame : frames) {
      std::vector<uint8_t> tensor = preprocessOnCpu(frame, kEchoSpec.input);
      std::vector<Box> expected, actual;
      CpuDecoder(kEchoSpec.output, tensor.data()).run(expected);
      while (!detector.oldestIsDone()) continue;
      detector.collect(actual);
      CHECK_THAT(expected.size(), >, 100u);
      checkSameBoxes(actual, expected, 1e-5f);
      CHECK_THAT(detector.stageTimes().pre, >, 0);
    }
    detector.wake(round % 2 ? WakeMode::kWhole : WakeMode::kTiny);
  }
  return note;
}

}  // namespace

TEST("the pre-processing kernel agrees with the CPU for every format, through both kinds of upload") {
  check::Random random(1);
  const Stream stream = createStream();
  FrameUploader uploader;
  Crew crew(3);
  for (const PixelFormat format : kAllFormats) {
    for (const Size size : {Size{1920, 1080}, {406, 154}, {1919, 1081}, {333, 777}, {1, 1}, {7, 3}, {4096, 2160}}) {
      const RandomFrame frame(random, format, size);
      for (const bool plainly : {false, true}) {
        const InputSpec input = randomInput(random, random.flip() ? Size{416, 416} : Size{650, 387});
        const Sampling plan = planSampling(frame, input);
        const DeviceMemory tensor = allocateOnDevice(input.bytes());
        checkCuda(cudaMemsetAsync(tensor.get(), 0xff, input.bytes(), stream.get()), "poisoning");
        const DeviceFrame uploaded = plainly ? uploader.uploadPlainly(frame, stream.get())
                                             : uploader.upload(frame, plan, crew, random.flip(), stream.get());
        launchPreprocess(uploaded, plan, input.precision, tensor.get(), stream.get());

        const auto actual = asFloats(input.precision, download(tensor.get(), input.bytes(), stream.get()));
        const auto expected = asFloats(input.precision, preprocessOnCpu(frame, input));
        // One step of float16, or the rounding that a fused multiply-add spares.
        const float tolerance = input.pixelScale * (input.precision == Precision::kFloat16 ? 0.13f : 1e-3f);
        for (size_t index = 0; index < actual.size(); ++index) CHECK_NEAR(actual[index], expected[index], tolerance);
      }
    }
  }
}

TEST("the decoding kernel agrees with the CPU for every layout, from no box to every row") {
  check::Random random(2);
  const Stream stream = createStream();
  const DeviceMemory tally = allocateOnDevice(sizeof(DecodeTally));
  checkCuda(cudaMemsetAsync(tally.get(), 0, sizeof(DecodeTally), stream.get()), "clearing");
  for (const OutputLayout layout : {OutputLayout::kGridRows, OutputLayout::kPixelColumns}) {
    for (const Precision precision : {Precision::kFloat32, Precision::kFloat16}) {
      for (const float minScore : {0.0f, 0.8f, 1.0f}) {
        const OutputSpec spec{layout, precision, 3549, 80, {416, 416}, minScore};
        std::vector<uint8_t> output = randomOutput(random, spec);
        std::vector<Box> expected;
        CpuDecoder(spec, output.data()).run(expected);
        CHECK(minScore == 0 ? expected.size() == 3549 : expected.empty() == (minScore == 1));

        const DeviceMemory tensor = allocateOnDevice(output.size());
        const PinnedMemory boxes = allocatePinned(sizeof(Box) * spec.rows);
        const PinnedMemory countMemory = allocatePinned(sizeof(unsigned));
        Box* const first = reinterpret_cast<Box*>(boxes.get());
        unsigned* const count = reinterpret_cast<unsigned*>(countMemory.get());
        *count = 1;
        copyAsync(tensor.get(), output.data(), output.size(), stream.get());
        launchDecode(spec, tensor.get(), reinterpret_cast<DecodeTally*>(tally.get()), first, count, stream.get());
        synchronise(stream.get());
        checkSameBoxes({first, first + *count}, expected, 1e-3f);
      }
    }
  }
}

TEST("overlapping frames keep their own boxes, and the graph replaces every plain run") {
  int plainRuns = 0;
  CHECK(detectEchoes(WhenCaptured::kWorks, Remedy::kGraph, plainRuns).empty());
  CHECK_THAT(plainRuns, ==, 0);
}

TEST("the benchmark's lesser remedies give the same boxes, without the graph") {
  for (const Remedy remedy : {Remedy::kNone, Remedy::kPinned}) {
    int plainRuns = 0;
    detectEchoes(WhenCaptured::kWorks, remedy, plainRuns);
    CHECK_THAT(plainRuns, >=, 8);
  }
}

TEST("a network that refuses capture runs plainly") {
  int plainRuns = 0;
  CHECK(detectEchoes(WhenCaptured::kRefuses, Remedy::kGraph, plainRuns).find("no capture") != std::string::npos);
}

TEST("an empty graph is caught, and the network runs plainly") {
  int plainRuns = 0;
  CHECK(detectEchoes(WhenCaptured::kDoesNothing, Remedy::kGraph, plainRuns).find("other results") != std::string::npos);
}

TEST("any network runs with its copies alone, under every remedy") {
  int plainRuns = 0;
  const auto detector = onCudaPath(std::make_unique<Echo>(WhenCaptured::kWorks, plainRuns))->createDetector({});
  CHECK(detector->prepare().empty());
  for (const Remedy remedy : {Remedy::kNone, Remedy::kPinned, Remedy::kGraph}) {
    detector->limitRemedies(remedy);
    plainRuns = 0;
    detector->submit({});
    while (!detector->oldestIsDone()) continue;
    CHECK_THAT(detector->stageTimes().post, >, 0);
    CHECK_THAT(plainRuns, ==, remedy == Remedy::kGraph ? 0 : 1);
  }
}

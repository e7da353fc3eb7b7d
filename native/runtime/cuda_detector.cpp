#include "runtime/cuda_detector.h"

#include <sched.h>

#include <algorithm>

namespace steadyframe {
namespace {

constexpr int kMaxCopyThreads = 8;
// After this many frames that needed no upload, a wake-up stops preparing for one.
constexpr uint64_t kRecentUploadFrames = 64;

// One core copies memory much more slowly than the GPU can read it. Half of the cores are left for decoding.
size_t copyWorkerCount() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  return std::clamp(CPU_COUNT(&cores) / 2, 1, kMaxCopyThreads) - 1;
}

}  // namespace

CudaDetector::CudaDetector(std::unique_ptr<GpuNetwork> network, const DetectorSpec& spec)
    : spec_(spec),
      runner_(std::move(network)),
      output_(bindOutput(spec.output, runner_.outputs())),
      pool_(copyWorkerCount()) {
  spec.checkInputs(runner_.inputs());
  for (const ConstantInput& constant : spec.constants) runner_.setConstantInput(constant);
  for (Slot& slot : slots_) {
    slot.boxes = allocatePinned(sizeof(Box) * spec.output.maxCandidates());
    slot.count = allocatePinned(sizeof(unsigned));
  }
  checkCuda(cudaMemsetAsync(counters_.get(), 0, sizeof(DecodeCounters), runner_.stream()), "clearing a counter");
}

std::string CudaDetector::prepare() {
  std::string note = runner_.prepare();
  // Running a frame through each slot allocates its buffers, and leaves an input for wake-ups to run on.
  FrameView blank;
  blank.size = spec_.input.size;
  const std::vector<uint8_t> pixels(packedBytes(blank.format, blank.size));
  for (size_t slot = 0; slot < kSlots; ++slot) submit(packedView(blank, pixels.data()));
  synchronise(runner_.stream());
  inFlight_ = 0;
  checkLastOutput();
  return note;
}

void CudaDetector::checkLastOutput() const {
  std::vector<TensorMemory> outputs = runner_.outputs();
  std::vector<std::vector<uint8_t>> copies;
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index].data = copies.emplace_back(runner_.downloadOutput(index)).data();
  }
  checkValues(bindOutput(spec_.output, outputs));
}

void CudaDetector::submit(const FrameView& frame) {
  // With nothing in flight the first slot is used, because its memory is more likely to be in cache.
  if (inFlight_ == 0) oldest_ = 0;
  Slot& slot = slots_[(oldest_ + inFlight_) % kSlots];
  slot.timer.start();
  if (frame.onGpu()) {
    DeviceFrame surface;
    surface.planes[0] = {frame.gpuPixels.data, static_cast<size_t>(frame.gpuPixels.stride)};
    slot.timer.hostWorkDone(runner_.stream());
    enqueue(surface, planSampling(frame, spec_.input), slot);
    ++framesSinceUpload_;
  } else {
    // The launches overlap the workers' copying.
    const ThreadPool::FinishGuard guard(pool_);
    upload(frame, slot);
    enqueue(slot.frame, slot.plan, slot);
    framesSinceUpload_ = 0;
  }
  ++inFlight_;
}

void CudaDetector::upload(const FrameView& frame, Slot& slot) {
  slot.plan = planSampling(frame, spec_.input);

  // A second stream lets the upload overlap the other frame's inference. With nothing in flight, synchronising two
  // streams would only add latency.
  const bool alone = inFlight_ == 0;
  const cudaStream_t stream = alone ? runner_.stream() : uploadStream_.get();
  const bool pageable = optimisation_ == Optimisation::kNone;
  if (!pageable) slot.uploader.stage(frame, slot.plan, alone);
  if (alone) slot.timer.hostWorkDone(stream);
  slot.frame = pageable ? slot.uploader.uploadPageable(frame, stream) : slot.uploader.send(stream);
  if (!alone) {
    record(slot.uploaded, stream);
    checkCuda(cudaStreamWaitEvent(runner_.stream(), slot.uploaded.get(), 0), "ordering an upload");
    slot.timer.hostWorkDone(runner_.stream());
  }
}

void CudaDetector::enqueue(const DeviceFrame& frame, const Sampling& plan, Slot& slot) {
  const cudaStream_t stream = runner_.stream();
  launchPreprocess(frame, plan, spec_.input.precision, runner_.input(spec_.imageTensor), stream);
  slot.timer.inputReady(stream);
  runner_.launch();
  slot.timer.networkDone(stream);
  launchDecode(output_, reinterpret_cast<DecodeCounters*>(counters_.get()), reinterpret_cast<Box*>(slot.boxes.get()),
               reinterpret_cast<unsigned*>(slot.count.get()), stream);
  slot.timer.allDone(stream);
}

void CudaDetector::collect(std::vector<Box>& candidates) {
  Slot& slot = slots_[oldest_];
  const Box* const boxes = reinterpret_cast<const Box*>(slot.boxes.get());
  candidates.assign(boxes, boxes + *reinterpret_cast<const unsigned*>(slot.count.get()));
  if (optimisation_ == Optimisation::kNone) {
    slot.uploader.releasePageableUpload();
    slot.frame = {};
  }
  collected_ = oldest_;
  oldest_ = (oldest_ + 1) % kSlots;
  --inFlight_;
}

bool CudaDetector::uploadedRecently() const {
  return framesSinceUpload_ < kRecentUploadFrames;
}

void CudaDetector::wake(WakeMode mode) {
  Slot& slot = slots_[0];
  const cudaStream_t stream = runner_.stream();
  slot.timer.hostWorkDone(stream);
  if (mode == WakeMode::kWhole && slot.frame.planes[0].data) {
    const ThreadPool::FinishGuard guard(pool_);
    if (uploadedRecently()) {
      slot.uploader.restage();
      slot.uploader.send(stream);
    }
    enqueue(slot.frame, slot.plan, slot);
  } else {
    if (uploadedRecently()) slot.uploader.wakeLink(stream);
    launchEmptyKernel(stream);
  }
  synchronise(stream);
}

size_t CudaDetector::standBy(Nanos until) {
  if (!uploadedRecently()) return 0;
  pool_.standBy(until);
  return pool_.workers();
}

void CudaDetector::setOptimisation(Optimisation optimisation) {
  optimisation_ = optimisation;
  runner_.allowGraph(optimisation == Optimisation::kGraph);
}

}  // namespace steadyframe

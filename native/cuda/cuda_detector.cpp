#include "cuda/cuda_detector.h"

#include <sched.h>

#include <algorithm>

namespace steadyframe {
namespace {

constexpr int kMostCopyThreads = 8;
// After this many frames that needed no upload, a wake-up stops preparing for one.
constexpr uint64_t kUploadMemory = 64;

// One core reads memory at a fraction of the speed at which the GPU takes it. Half of the cores stay with decoding.
size_t copyHelpers() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  return std::clamp(CPU_COUNT(&cores) / 2, 1, kMostCopyThreads) - 1;
}

}  // namespace

CudaDetector::CudaDetector(std::unique_ptr<GpuNetwork> network, const DetectorSpec& spec)
    : spec_(spec),
      runner_(std::move(network)),
      output_(bindOutput(spec.output, runner_.outputs())),
      crew_(copyHelpers()) {
  spec.checkInputs(runner_.inputs());
  for (const ConstantInput& constant : spec.constants) runner_.holdInput(constant);
  for (Slot& slot : slots_) {
    slot.boxes = allocatePinned(sizeof(Box) * spec.output.mostCandidates());
    slot.count = allocatePinned(sizeof(unsigned));
  }
  checkCuda(cudaMemsetAsync(tally_.get(), 0, sizeof(DecodeTally), runner_.stream()), "clearing a counter");
}

std::string CudaDetector::prepare() {
  std::string note = runner_.prepare();
  // A frame through each slot allocates its buffers, and gives a wake-up something to run on.
  FrameView blank;
  blank.size = spec_.input.size;
  const std::vector<uint8_t> pixels(packedBytes(blank.format, blank.size));
  for (size_t slot = 0; slot < kSlots; ++slot) submit(packedView(blank, pixels.data()));
  synchronise(runner_.stream());
  underWay_ = 0;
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
  // A lone frame always takes the first slot, whose memory is the more likely to be in cache.
  if (underWay_ == 0) oldest_ = 0;
  Slot& slot = slots_[(oldest_ + underWay_) % kSlots];
  slot.clock.start();
  if (frame.onGpu()) {
    DeviceFrame lent;
    lent.planes[0] = {frame.gpuPixels.data, static_cast<size_t>(frame.gpuPixels.stride)};
    slot.clock.hostWorkDone(runner_.stream());
    enqueue(lent, planSampling(frame, spec_.input), slot);
    ++framesSinceUpload_;
  } else {
    // The launches overlap the helpers' copying.
    const Crew::Finishing finishing(crew_);
    upload(frame, slot);
    enqueue(slot.frame, slot.plan, slot);
    framesSinceUpload_ = 0;
  }
  ++underWay_;
}

void CudaDetector::upload(const FrameView& frame, Slot& slot) {
  slot.plan = planSampling(frame, spec_.input);

  // A second stream lets the upload pass the other frame's network. For a lone frame the hand-over would only cost
  // time.
  const bool alone = underWay_ == 0;
  const cudaStream_t stream = alone ? runner_.stream() : uploadStream_.get();
  const bool plainly = remedy_ == Remedy::kNone;
  if (!plainly) slot.uploader.stage(frame, slot.plan, alone);
  if (alone) slot.clock.hostWorkDone(stream);
  slot.frame = plainly ? slot.uploader.uploadPlainly(frame, stream) : slot.uploader.send(stream);
  if (!alone) {
    record(slot.uploaded, stream);
    checkCuda(cudaStreamWaitEvent(runner_.stream(), slot.uploaded.get(), 0), "ordering an upload");
    slot.clock.hostWorkDone(runner_.stream());
  }
}

void CudaDetector::enqueue(const DeviceFrame& frame, const Sampling& plan, Slot& slot) {
  const cudaStream_t stream = runner_.stream();
  launchPreprocess(frame, plan, spec_.input.precision, runner_.input(spec_.pictureTensor), stream);
  slot.clock.inputReady(stream);
  runner_.launch();
  slot.clock.networkDone(stream);
  launchDecode(output_, reinterpret_cast<DecodeTally*>(tally_.get()), reinterpret_cast<Box*>(slot.boxes.get()),
               reinterpret_cast<unsigned*>(slot.count.get()), stream);
  slot.clock.allDone(stream);
}

void CudaDetector::collect(std::vector<Box>& candidates) {
  Slot& slot = slots_[oldest_];
  const Box* const boxes = reinterpret_cast<const Box*>(slot.boxes.get());
  candidates.assign(boxes, boxes + *reinterpret_cast<const unsigned*>(slot.count.get()));
  if (remedy_ == Remedy::kNone) {
    slot.uploader.releasePlainUpload();
    slot.frame = {};
  }
  collected_ = oldest_;
  oldest_ = (oldest_ + 1) % kSlots;
  --underWay_;
}

bool CudaDetector::uploadsLately() const {
  return framesSinceUpload_ < kUploadMemory;
}

void CudaDetector::wake(WakeMode mode) {
  Slot& slot = slots_[0];
  const cudaStream_t stream = runner_.stream();
  slot.clock.hostWorkDone(stream);
  if (mode == WakeMode::kWhole && slot.frame.planes[0].data) {
    const Crew::Finishing finishing(crew_);
    if (uploadsLately()) {
      slot.uploader.restage();
      slot.uploader.send(stream);
    }
    enqueue(slot.frame, slot.plan, slot);
  } else {
    if (uploadsLately()) slot.uploader.nudge(stream);
    launchNothing(stream);
  }
  synchronise(stream);
}

size_t CudaDetector::standBy(Nanos until) {
  if (!uploadsLately()) return 0;
  crew_.standBy(until);
  return crew_.helpers();
}

void CudaDetector::limitRemedies(Remedy remedy) {
  remedy_ = remedy;
  runner_.allowGraph(remedy == Remedy::kGraph);
}

}  // namespace steadyframe

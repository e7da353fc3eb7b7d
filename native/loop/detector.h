#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "boxes/selection.h"

namespace steadyframe {

enum class WakeMode { kOff, kTiny, kWhole };

// The remedies in force, each on top of the one before. Only the benchmark goes below the last.
enum class Remedy { kNone, kPinned, kGraph };

// An input beside the picture, which is written once.
struct ConstantInput {
  size_t tensor = 0;
  std::vector<uint8_t> bytes;
};

struct DetectorSpec {
  InputSpec input;
  OutputSpec output;
  SelectionSpec selection;
  size_t pictureTensor = 0;
  std::vector<ConstantInput> constants = {};

  // Throws unless these are the inputs that the spec describes.
  void checkInputs(const std::vector<TensorMemory>& inputs) const {
    const auto holds = [&](size_t tensor, size_t bytes) {
      return tensor < inputs.size() && inputs[tensor].bytes == bytes;
    };
    requireMatch(inputs.size() == 1 + constants.size() && holds(pictureTensor, input.bytes()));
    for (const ConstantInput& constant : constants) requireMatch(holds(constant.tensor, constant.bytes.size()));
  }
};

// Without a spec, a detector runs any network with its copies alone and finds nothing: the benchmark times that.
using OptionalSpec = std::optional<DetectorSpec>;

struct StageTimes {
  Nanos pre = 0;
  Nanos infer = 0;
  Nanos post = 0;
};

// Takes frames to candidate boxes, in order. The frame loop's thread makes every call. Failures are exceptions.
class Detector {
 public:
  virtual ~Detector() = default;

  // Allocates and warms up. Gives a sentence on anything that the user should know, or nothing.
  virtual std::string prepare() = 0;

  // How many frames may be submitted and not yet collected.
  virtual size_t capacity() const = 0;
  virtual bool readsGpuFrames() const { return false; }
  // The frame stays valid until it is collected.
  virtual void submit(const FrameView& frame) = 0;
  virtual bool oldestIsDone() = 0;
  virtual void collect(std::vector<Box>& candidates) = 0;
  // Of the frame last collected. Asked for once its boxes are ready, as reading a GPU's timers takes time too.
  virtual StageTimes stageTimes() = 0;

  // These are called only while nothing is submitted. They return when the work is done.
  virtual void wake(WakeMode mode) = 0;
  virtual void runBareNetwork() = 0;
  virtual void limitRemedies(Remedy) {}
  virtual void setMinScore(float) {}

  // A frame is expected before this moment. Gives how many threads of its own the detector keeps running for it.
  virtual size_t standBy(Nanos) { return 0; }
};

}  // namespace steadyframe

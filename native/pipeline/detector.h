#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "tasks/decoder.h"
#include "tasks/selection.h"
#include "tasks/window.h"

namespace steadyframe {

enum class WakeMode { kOff, kTiny, kWhole };

// The latency optimisations in use. Each includes the ones before it. Only the benchmark uses less than kGraph.
enum class Optimisation { kNone, kPinned, kGraph };

// An input other than the image. It is written once.
struct ConstantInput {
  size_t tensor = 0;
  std::vector<uint8_t> bytes;
};

struct DetectorSpec {
  InputSpec input;
  OutputSpec output;
  SelectionSpec selection;
  size_t imageTensor = 0;
  std::vector<ConstantInput> constants = {};
  WindowSpec window = {};  // Only for a classifier or a top-down pose model.

  // Throws unless these are the inputs that the spec describes.
  void checkInputs(const std::vector<TensorMemory>& inputs) const {
    const auto holds = [&](size_t tensor, size_t bytes) {
      return tensor < inputs.size() && inputs[tensor].bytes == bytes;
    };
    requireMatch(inputs.size() == 1 + constants.size() && holds(imageTensor, input.bytes()));
    for (const ConstantInput& constant : constants) requireMatch(holds(constant.tensor, constant.bytes.size()));
  }
};

// Without a spec, a detector only runs the network and its copies, and finds no boxes. The benchmark uses this.
using OptionalSpec = std::optional<DetectorSpec>;

struct StageTimes {
  Nanos pre = 0;
  Nanos infer = 0;
  Nanos post = 0;
};

// One item of a batch. The rectangle is in upright pixels, and may reach outside the frame.
struct Region {
  const FrameView* frame;
  Rect rect;
};

// Runs one model on batches of regions, in order. Only the frame loop's thread calls it. Failures are thrown.
class Detector {
 public:
  virtual ~Detector() = default;

  // Allocates and warms up. Returns a warning for the user, or an empty string.
  virtual std::string prepare() = 0;

  // How many batches may be submitted and not yet collected.
  virtual size_t capacity() const = 0;
  virtual size_t maxBatch() const { return 1; }
  // Whether a batch is so much faster than its items one by one that the frames of several cameras should share one.
  virtual bool batchesFrames() const { return true; }
  virtual bool readsGpuFrames() const { return false; }
  // Returns false if it cannot tell when a batch is done, and must be polled. `done` may be called on any thread.
  virtual bool notifyWhenDone(std::function<void()> /*done*/) { return false; }

  // Applies to the batches that are submitted later.
  virtual void setMinScore(float) {}
  // Takes 1 to `maxBatch` regions. Their frames stay valid until the batch is collected.
  virtual void submit(const std::vector<Region>& regions) = 0;
  virtual bool oldestIsDone() = 0;
  // The oldest batch's outputs, which stay valid until the next `submit` or `wake`. Null if there is no spec.
  virtual Decoder* collect() = 0;
  // The times of the batch last collected.
  virtual StageTimes stageTimes() = 0;

  // These are called only while nothing is submitted. They return when the work is done.
  virtual void wake(WakeMode mode) = 0;
  virtual void runBareNetwork(size_t items) = 0;
  virtual void setOptimisation(Optimisation) {}

  // Whether the loop may keep a core busy until a batch is done. On an integrated GPU that starts as false.
  virtual bool spinsWhileWaiting() const { return true; }
  virtual void setSpinWait(bool) {}
  // Puts an image where this detector finds a camera's frames: in a decoder's buffer, or in its surface in GPU memory.
  virtual Frame asCameraFrame(Frame image, bool /*inSurface*/) { return image; }
};

}  // namespace steadyframe

// Stands in for the tensorrt module. test/support/stand-in-backend.js writes the file that steers it.
#include <fstream>

#include "backends/module.h"
#include "simulated_gpu.h"

namespace steadyframe {
namespace {

GpuBehaviour readBehaviour(const std::string& file) {
  GpuBehaviour behaviour;
  double networkMs, dozeMs;
  if (!(std::ifstream(file) >> networkMs >> dozeMs >> behaviour.deepDoze >> behaviour.hangs >> behaviour.fails)) {
    throw std::runtime_error("the stand-in back end cannot read " + file);
  }
  behaviour.network = fromMs(networkMs);
  behaviour.doze = fromMs(dozeMs);
  return behaviour;
}

class StandInModel final : public GpuModel {
 public:
  explicit StandInModel(const std::string& engine) : controls_(engine + ".behaviour") {}

  // The tensors of YOLOX-nano.
  ModelDescription describe() const override {
    return {{{"images", "float32", {1, 3, 416, 416}, 4}}, {{"output", "float32", {1, 3549, 85}, 4}}};
  }

  std::unique_ptr<Detector> createDetector(const OptionalSpec&) override {
    return std::make_unique<SimulatedGpu>([controls = controls_] { return readBehaviour(controls); });
  }

 private:
  const std::string controls_;
};

class StandInModule final : public BackendModule {
 public:
  std::string deviceName() const override { return "a simulated GPU"; }
  std::unique_ptr<GpuModel> load(const std::string& file, Size) const override {
    return std::make_unique<StandInModel>(file);
  }
};

}  // namespace
}  // namespace steadyframe

const steadyframe::BackendModule* steadyframe_backend_module() {
  static const steadyframe::StandInModule module;
  return &module;
}

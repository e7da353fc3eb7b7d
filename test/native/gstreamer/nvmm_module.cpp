// Stands in for the NVMM module, over the surfaces of the stand-in nvvidconv.
// Its faults: egl_fails, gpu_differs, gpu_stale, short_pitch, nvmm_crashes, nvmm_hangs.
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "capture/nvmm/module.h"
#include "nvidia_surface.h"

using namespace stand_in;

namespace steadyframe {
namespace {

class StandInSurface final : public RegisteredSurface {
 public:
  explicit StandInSurface(Surface& surface) : surface_(surface), first_(surface.pixels) {
    ++surface_.registrations;
    note("register");
  }

  ~StandInSurface() override {
    --surface_.registrations;
    note("unregister");
  }

  Size size() const override { return {surface_.width, surface_.height}; }

  Plane gpuPixels() const override {
    if (hasFault("nvmm_crashes")) raise(SIGSEGV);
    while (hasFault("nvmm_hangs")) pause();
    return {otherSide(surface_.pixels.data()), hasFault("short_pitch") ? surface_.width : surface_.pitch};
  }

  void copy(uint8_t* to) const override {
    note("copy");
    packRows(surface_.pixels, to);
  }

  void download(uint8_t* to) const override {
    note("download");
    packRows(hasFault("gpu_stale") ? first_ : surface_.pixels, to);
    if (hasFault("gpu_differs")) to[4 * surface_.width * surface_.height - 2] ^= 1;
  }

 private:
  void packRows(const std::vector<uint8_t>& from, uint8_t* to) const {
    const int rowBytes = 4 * surface_.width;
    for (int row = 0; row < surface_.height; ++row) memcpy(to + row * rowBytes, &from[row * surface_.pitch], rowBytes);
  }

  Surface& surface_;
  const std::vector<uint8_t> first_;
};

class StandInModule final : public NvmmModule {
 public:
  std::unique_ptr<RegisteredSurface> registerSurface(void* mapped, size_t bytes) const override {
    if (bytes != sizeof(Surface)) throw std::runtime_error("the stand-in module cannot read NVIDIA's real surfaces");
    // As users report of a forwarded display.
    if (hasFault("egl_fails") || getenv("DISPLAY")) {
      note("refuse");
      throw std::runtime_error("EGL makes no image of a surface");
    }
    return std::make_unique<StandInSurface>(*static_cast<Surface*>(mapped));
  }
};

}  // namespace
}  // namespace steadyframe

const steadyframe::NvmmModule* steadyframe_nvmm_module() {
  static const steadyframe::StandInModule module;
  return &module;
}

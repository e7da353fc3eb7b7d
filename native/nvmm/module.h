#pragma once

#include <memory>

#include "image/frame.h"

// The boundary between the addon and NVIDIA's surface library, which is behind a shared library from the same build.
// Any thread may make any call. Failures are exceptions, worded for the user.
namespace steadyframe {

// An RGBA surface that CUDA knows, for as long as this lives. It has to go before the surface does.
class RegisteredSurface {
 public:
  virtual ~RegisteredSurface() = default;

  virtual Size size() const = 0;
  // Only the GPU can read these.
  virtual Plane gpuPixels() const = 0;
  // Both write packed rows: as the CPU sees the surface, and as the GPU does at `gpuPixels`.
  virtual void copy(uint8_t* to) const = 0;
  virtual void download(uint8_t* to) const = 0;
};

class NvmmModule {
 public:
  virtual ~NvmmModule() = default;
  // Takes what mapping an NVMM buffer gives, which is a description and no pixels.
  virtual std::unique_ptr<RegisteredSurface> registerSurface(void* mapped, size_t bytes) const = 0;
};

}  // namespace steadyframe

extern "C" __attribute__((visibility("default"))) const steadyframe::NvmmModule* steadyframe_nvmm_module();

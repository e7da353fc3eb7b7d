// Only calls into NVIDIA's libraries belong here: this file cannot run without a Jetson.
#include <cudaEGL.h>
#include <nvbufsurface.h>

#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <string>

#include "capture/nvmm/module.h"

namespace steadyframe {
namespace {

constexpr unsigned kPixelBytes = 4;

void require(bool condition, const std::string& message) {
  if (!condition) throw std::runtime_error(message);
}

void checkDriver(CUresult status, const char* operation) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  cuGetErrorString(status, &text);
  throw std::runtime_error(std::string("CUDA failed while ") + operation + ": " +
                           (text ? text : std::to_string(status)));
}

// The context that the CUDA runtime uses for the backends. It is kept until the process ends.
CUcontext primaryContext() {
  static const CUcontext context = [] {
    CUdevice device;
    CUcontext primary;
    checkDriver(cuInit(0), "starting");
    checkDriver(cuDeviceGet(&device, 0), "finding the GPU");
    checkDriver(cuDevicePrimaryCtxRetain(&primary, device), "opening the GPU");
    return primary;
  }();
  return context;
}

// GStreamer's threads have no context of their own, and any thread may be the one that frees a pool.
class InContext {
 public:
  InContext() { checkDriver(cuCtxPushCurrent(primaryContext()), "entering its context"); }
  InContext(const InContext&) = delete;
  ~InContext() {
    CUcontext left;
    cuCtxPopCurrent(&left);
  }
};

struct UnmapImage {
  void operator()(NvBufSurface* surface) const { NvBufSurfaceUnMapEglImage(surface, 0); }
};

struct UnmapPixels {
  void operator()(NvBufSurface* surface) const { NvBufSurfaceUnMap(surface, 0, 0); }
};

struct Unregister {
  void operator()(CUgraphicsResource resource) const {
    CUcontext context = primaryContext();
    if (cuCtxPushCurrent(context) != CUDA_SUCCESS) return;
    cuGraphicsUnregisterResource(resource);
    cuCtxPopCurrent(&context);
  }
};

class Surface final : public RegisteredSurface {
 public:
  explicit Surface(NvBufSurface& surface) : surface_(surface), params_(surface.surfaceList[0]) {
    require(params_.colorFormat == NVBUF_COLOR_FORMAT_RGBA,
            "a surface has colour format " + std::to_string(params_.colorFormat) + ", not RGBA");
    require(params_.layout == NVBUF_LAYOUT_PITCH, "a surface is block-linear");
    switch (surface.memType) {
      case NVBUF_MEM_DEFAULT:  // On a Jetson this means a surface array.
      case NVBUF_MEM_SURFACE_ARRAY:
        registerThroughEgl();
        break;
      case NVBUF_MEM_CUDA_DEVICE:
      case NVBUF_MEM_CUDA_PINNED:
      case NVBUF_MEM_CUDA_UNIFIED:
        require(surface.gpuId == 0, "a surface lies on another GPU");
        pixels_ = {static_cast<const uint8_t*>(params_.dataPtr), params_.pitch};
        break;
      default:
        throw std::runtime_error("CUDA cannot read a surface of memory type " + std::to_string(surface.memType));
    }
  }

  Size size() const override { return {static_cast<int>(params_.width), static_cast<int>(params_.height)}; }
  Plane gpuPixels() const override { return pixels_; }

  void copy(uint8_t* to) const override {
    // Memory that CUDA allocated can only be read through CUDA.
    if (!resource_) return download(to);
    require(NvBufSurfaceMap(&surface_, 0, 0, NVBUF_MAP_READ) == 0, "a surface cannot be mapped for the CPU");
    const std::unique_ptr<NvBufSurface, UnmapPixels> mapping(&surface_);
    require(NvBufSurfaceSyncForCpu(&surface_, 0, 0) == 0, "a surface cannot be synchronised for the CPU");
    const auto* const from = static_cast<const uint8_t*>(params_.mappedAddr.addr[0]);
    for (size_t row = 0; row < params_.height; ++row) {
      memcpy(to + row * rowBytes(), from + row * params_.planeParams.pitch[0], rowBytes());
    }
  }

  void download(uint8_t* to) const override {
    CUDA_MEMCPY2D rows{};
    rows.srcMemoryType = resource_ ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED;
    rows.srcDevice = reinterpret_cast<CUdeviceptr>(pixels_.data);
    rows.srcPitch = pixels_.stride;
    rows.dstMemoryType = CU_MEMORYTYPE_HOST;
    rows.dstHost = to;
    rows.dstPitch = rows.WidthInBytes = rowBytes();
    rows.Height = params_.height;
    const InContext context;
    checkDriver(cuMemcpy2D(&rows), "reading a surface");
  }

 private:
  size_t rowBytes() const { return size_t{kPixelBytes} * params_.width; }

  void registerThroughEgl() {
    const InContext context;
    // An EGL image that another element created is not ours to destroy.
    if (!params_.mappedAddr.eglImage) {
      require(NvBufSurfaceMapEglImage(&surface_, 0) == 0, "EGL makes no image of a surface");
      image_.reset(&surface_);
    }
    CUgraphicsResource resource;
    checkDriver(cuGraphicsEGLRegisterImage(&resource, params_.mappedAddr.eglImage, CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE),
                "registering a surface");
    resource_.reset(resource);
    CUeglFrame frame{};
    checkDriver(cuGraphicsResourceGetMappedEglFrame(&frame, resource, 0, 0), "locating a surface");
    require(frame.frameType == CU_EGL_FRAME_TYPE_PITCH, "CUDA sees a surface as an array, not as rows");
    require(frame.width >= params_.width && frame.height >= params_.height, "CUDA sees only a part of a surface");
    pixels_ = {static_cast<const uint8_t*>(frame.frame.pPitch[0]), frame.pitch};
  }

  NvBufSurface& surface_;
  NvBufSurfaceParams& params_;
  // Declared in this order so that CUDA unregisters the image before it is unmapped.
  std::unique_ptr<NvBufSurface, UnmapImage> image_;
  std::unique_ptr<CUgraphicsResource_st, Unregister> resource_;
  Plane pixels_;
};

class Module final : public NvmmModule {
 public:
  std::unique_ptr<RegisteredSurface> registerSurface(void* mapped, size_t bytes) const override {
    // Versions of the header differ only in padding that follows the fields read here.
    require(bytes >= offsetof(NvBufSurface, surfaceList) + sizeof(void*), "a buffer is too small to hold a surface");
    NvBufSurface& surface = *static_cast<NvBufSurface*>(mapped);
    require(surface.batchSize == 1 && surface.surfaceList, "a buffer does not hold exactly one surface");
    return std::make_unique<Surface>(surface);
  }
};

}  // namespace
}  // namespace steadyframe

const steadyframe::NvmmModule* steadyframe_nvmm_module() {
  static const steadyframe::Module module;
  return &module;
}

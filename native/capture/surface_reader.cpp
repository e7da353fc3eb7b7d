#include "capture/surface_reader.h"

#include <dlfcn.h>

#include <algorithm>

#include "capture/gst_frame.h"
#include "capture/gst_pipeline.h"

namespace steadyframe {
namespace {

// nvvidconv's memory owns its surface. Another element may destroy one while its memory, and our registration, live on.
constexpr const char* kConverterMemory = "nvfilter";
// A stale registration still shows the right image once, so a buffer is compared again when it is reused.
constexpr int kComparisons = 2;
constexpr int kPixelBytes = 4;

void require(bool condition, const char* message) {
  if (!condition) throw std::runtime_error(message);
}

bool sameSize(Size a, Size b) {
  return a.width == b.width && a.height == b.height;
}

// The module is never unloaded.
const NvmmModule& openModule(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library ? dlsym(library, "steadyframe_nvmm_module") : nullptr;
  if (!entry) throw PipelineFault("zero_copy", std::string("the NVMM module does not load: ") + dlerror());
  return *reinterpret_cast<decltype(&steadyframe_nvmm_module)>(entry)();
}

void verifyGpuView(const RegisteredSurface& surface) {
  const size_t bytes = packedBytes(PixelFormat::kRgba, surface.size());
  std::vector<uint8_t> gpuCopy(bytes), cpuCopy(bytes);
  // The GPU reads first, because mapping a surface for the CPU flushes caches, which does not happen for other frames.
  surface.download(gpuCopy.data());
  surface.copy(cpuCopy.data());
  if (gpuCopy == cpuCopy) return;
  const size_t pixel =
      (std::mismatch(gpuCopy.begin(), gpuCopy.end(), cpuCopy.begin()).first - gpuCopy.begin()) / kPixelBytes;
  throw std::runtime_error("a frame in GPU memory differs from its copy, first in row " +
                           std::to_string(pixel / surface.size().width));
}

struct SurfaceFrame : FrameView {
  SurfaceFrame(GstBuffer* source, const RegisteredSurface& registered, Size display, Orientation upright)
      : buffer(gst_buffer_ref(source)), surface(registered) {
    format = PixelFormat::kRgba;
    size = surface.size();
    displaySize = display;
    orientation = upright;
    gpuPixels = surface.gpuPixels();
  }

  const GstPtr<GstBuffer> buffer;
  const RegisteredSurface& surface;
};

}  // namespace

void packSurface(const FrameView& frame, uint8_t* to) {
  static_cast<const SurfaceFrame&>(frame).surface.copy(to);
}

struct SurfaceReader::Registration {
  std::unique_ptr<RegisteredSurface> surface;
  int comparisonsLeft;
};

SurfaceReader::SurfaceReader(const ZeroCopySpec& spec)
    : module_(openModule(spec.module)), mayStayOnGpu_(spec.mayStayOnGpu) {}

Frame SurfaceReader::read(GstSample* sample, Orientation orientation) {
  GstVideoInfo info = videoInfoOf(sample);
  GstBuffer* const buffer = gst_sample_get_buffer(sample);
  try {
    Registration& registration = registrationOf(buffer, {info.width, info.height});
    const RegisteredSurface& surface = *registration.surface;
    if (registration.comparisonsLeft > 0) {
      --registration.comparisonsLeft;
      verifyGpuView(surface);
    }
    return mayStayOnGpu_() ? std::make_shared<SurfaceFrame>(buffer, surface, displaySizeOf(info), orientation)
                           : copyOf(surface, info, orientation);
  } catch (const std::exception& error) {
    throw PipelineFault("zero_copy", error.what());
  }
}

// The registration is attached to the buffer's memory, so GStreamer frees it just before the surface is destroyed. A
// table keyed by address or descriptor would confuse a new pool's surfaces with the old ones.
SurfaceReader::Registration& SurfaceReader::registrationOf(GstBuffer* buffer, Size size) {
  static const GQuark key = g_quark_from_static_string("steadyframe-registration");
  GstMemory* const memory = gst_buffer_n_memory(buffer) == 1 ? gst_buffer_peek_memory(buffer, 0) : nullptr;
  require(memory && gst_memory_is_type(memory, kConverterMemory), "frames do not come from nvvidconv's own pool");

  auto* registration = static_cast<Registration*>(gst_mini_object_get_qdata(GST_MINI_OBJECT(memory), key));
  if (!registration) {
    GstMapInfo mapped;
    require(gst_memory_map(memory, &mapped, GST_MAP_READ), "an NVMM buffer cannot be mapped");
    // The mapped pointer stays valid for the life of the memory.
    gst_memory_unmap(memory, &mapped);
    registration = new Registration{module_.registerSurface(mapped.data, mapped.size), 0};
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), key, registration,
                              [](gpointer ended) { delete static_cast<Registration*>(ended); });
  }

  const Plane pixels = registration->surface->gpuPixels();
  require(sameSize(registration->surface->size(), size), "a surface has another size than its stream states");
  require(pixels.data && pixels.stride >= kPixelBytes * size.width, "a surface's rows are shorter than its width");
  if (!sameSize(size, size_)) {
    size_ = size;
    registration->comparisonsLeft = kComparisons;
    resizeCopies(packedBytes(PixelFormat::kRgba, size));
  }
  return *registration;
}

// It allocates nothing until a copy is needed, and then only as many as are in use at once.
void SurfaceReader::resizeCopies(size_t bytes) {
  copies_.reset(gst_buffer_pool_new());
  GstStructure* const config = gst_buffer_pool_get_config(copies_.get());
  gst_buffer_pool_config_set_params(config, nullptr, bytes, 0, 0);
  gst_buffer_pool_set_config(copies_.get(), config);
  gst_buffer_pool_set_active(copies_.get(), TRUE);
}

Frame SurfaceReader::copyOf(const RegisteredSurface& surface, GstVideoInfo& info, Orientation orientation) {
  GstBuffer* acquired;
  require(gst_buffer_pool_acquire_buffer(copies_.get(), &acquired, nullptr) == GST_FLOW_OK, "no memory for a copy");
  const GstPtr<GstBuffer> buffer(acquired);
  // The whole surface is copied, whatever its fields.
  info.interlace_mode = GST_VIDEO_INTERLACE_MODE_PROGRESSIVE;
  Frame frame = mapBuffer(buffer.get(), info, orientation);
  // Nobody else has the buffer yet.
  surface.copy(const_cast<uint8_t*>(frame->planes[0].data));
  return frame;
}

}  // namespace steadyframe

// nvvidconv's pool of RGBA surfaces: four, used in turn, with padded rows, each owned by its GstMemory.
#include <gst/video/video.h>

#include <atomic>
#include <cstring>

#include "nvidia_plugin.h"

namespace stand_in {
namespace {

constexpr int kSurfaces = 4;
constexpr int kPitchAlignment = 256;

struct Memory {
  GstMemory parent;
  Surface* surface;
};

struct Pool {
  GstBufferPool parent;
  int width, height;
  std::atomic<int> out;
};

Surface& surfaceOf(GstMemory* memory) {
  return *reinterpret_cast<Memory*>(memory)->surface;
}

Pool& poolOf(gpointer pool) {
  return *static_cast<Pool*>(pool);
}

void destroy(GstAllocator*, GstMemory* memory) {
  if (surfaceOf(memory).registrations > 0) g_error("a surface is destroyed while CUDA still has it");
  note("destroy");
  delete &surfaceOf(memory);
  delete reinterpret_cast<Memory*>(memory);
}

GstAllocator* makeAllocator() {
  const GType type = g_type_register_static_simple(
      GST_TYPE_ALLOCATOR, "StandInAllocator", sizeof(GstAllocatorClass),
      [](gpointer type, gpointer) { GST_ALLOCATOR_CLASS(type)->free = destroy; }, sizeof(GstAllocator), nullptr,
      GTypeFlags{});
  GstAllocator* const allocator = GST_ALLOCATOR(g_object_new(type, nullptr));
  allocator->mem_type = "nvfilter";
  allocator->mem_map = [](GstMemory* memory, gsize, GstMapFlags) -> gpointer { return &surfaceOf(memory); };
  allocator->mem_unmap = [](GstMemory*) {};
  return allocator;
}

GstFlowReturn allocate(GstBufferPool* from, GstBuffer** buffer, GstBufferPoolAcquireParams*) {
  static GstAllocator* const allocator = makeAllocator();
  const Pool& pool = poolOf(from);
  const int pitch = (4 * pool.width / kPitchAlignment + 1) * kPitchAlignment;
  auto* const memory = new Memory{{}, new Surface{pool.width, pool.height, pitch, {}}};
  memory->surface->pixels.resize(static_cast<size_t>(pitch) * pool.height);
  gst_memory_init(&memory->parent, GST_MEMORY_FLAG_NO_SHARE, allocator, nullptr, sizeof(Surface), 0, 0,
                  sizeof(Surface));
  *buffer = gst_buffer_new();
  gst_buffer_append_memory(*buffer, &memory->parent);
  return GST_FLOW_OK;
}

void initialisePoolClass(gpointer type, gpointer) {
  static const GstBufferPoolClass* const plain = GST_BUFFER_POOL_CLASS(g_type_class_peek_parent(type));
  GST_BUFFER_POOL_CLASS(type)->alloc_buffer = allocate;
  GST_BUFFER_POOL_CLASS(type)->reset_buffer = [](GstBufferPool* pool, GstBuffer* buffer) {
    --poolOf(pool).out;
    plain->reset_buffer(pool, buffer);
  };
}

}  // namespace

GstBufferPool* newSurfacePool(const GstVideoInfo& info) {
  static const GType type =
      g_type_register_static_simple(GST_TYPE_BUFFER_POOL, "StandInPool", sizeof(GstBufferPoolClass),
                                    initialisePoolClass, sizeof(Pool), nullptr, GTypeFlags{});
  GstBufferPool* const pool = GST_BUFFER_POOL(gst_object_ref_sink(g_object_new(type, nullptr)));
  poolOf(pool).width = info.width;
  poolOf(pool).height = info.height;
  GstStructure* const config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(config, nullptr, sizeof(Surface), kSurfaces, kSurfaces);
  gst_buffer_pool_set_config(pool, config);
  gst_buffer_pool_set_active(pool, TRUE);
  return pool;
}

GstBuffer* intoSurface(GstBufferPool* pool, GstBuffer* packed) {
  note("held " + std::to_string(poolOf(pool).out++));
  GstBuffer* buffer;
  gst_buffer_pool_acquire_buffer(pool, &buffer, nullptr);
  Surface& surface = surfaceOf(gst_buffer_peek_memory(buffer, 0));
  for (int row = 0; row < surface.height; ++row) {
    gst_buffer_extract(packed, 4 * surface.width * row, &surface.pixels[row * surface.pitch], 4 * surface.width);
  }
  gst_buffer_copy_into(buffer, packed, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_buffer_unref(packed);
  return buffer;
}

GstBuffer* outOfNvmm(GstBuffer* buffer) {
  GstMemory* const memory = gst_buffer_peek_memory(buffer, 0);
  if (!gst_memory_is_type(memory, "nvfilter")) return invert(buffer);
  const Surface& surface = surfaceOf(memory);
  GstBuffer* const packed = gst_buffer_new_allocate(nullptr, 4 * surface.width * surface.height, nullptr);
  for (int row = 0; row < surface.height; ++row) {
    gst_buffer_fill(packed, 4 * surface.width * row, &surface.pixels[row * surface.pitch], 4 * surface.width);
  }
  gst_buffer_copy_into(packed, buffer, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_buffer_unref(buffer);
  return packed;
}

}  // namespace stand_in

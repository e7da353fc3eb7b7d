#pragma once

#include <gst/gst.h>

#include <string>

// Stand-ins for three of Jetson's GStreamer elements. They follow what NVIDIA's documents and users' reports say of
// the real ones, and do their work in software.
namespace stand_in {

constexpr const char* kNvmm = "memory:NVMM";

GType argusType();
GType converterType();
GType decoderType();

// Whether the file that STAND_IN_NVIDIA_FAULT names holds this word now.
bool hasFault(const std::string& fault);

// Mapping an NVMM buffer gives no pixels. Inverting the bytes spoils them for a reader that skips nvvidconv, and
// inverting them again restores them.
GstBuffer* invert(GstBuffer* buffer);

void describe(gpointer elementClass, const char* category, const char* sinkCaps, const char* sourceCaps);

}  // namespace stand_in

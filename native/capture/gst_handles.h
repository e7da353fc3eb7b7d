#pragma once

#include <gst/gst.h>

#include <memory>
#include <string>

namespace steadyframe {

struct GstRelease {
  void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
  void operator()(GstSample* sample) const { gst_sample_unref(sample); }
  void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
  void operator()(GstBufferPool* pool) const { gst_object_unref(pool); }
  void operator()(GstMessage* message) const { gst_message_unref(message); }
  void operator()(GError* error) const { g_error_free(error); }
  void operator()(gchar* text) const { g_free(text); }
  void operator()(GstElement* element) const { gst_object_unref(element); }
  void operator()(GstElementFactory* factory) const { gst_object_unref(factory); }
  void operator()(GstPad* pad) const { gst_object_unref(pad); }
  void operator()(GstBus* bus) const { gst_object_unref(bus); }
};

template <class Type>
using GstPtr = std::unique_ptr<Type, GstRelease>;

inline void startGStreamer() {
  gst_init(nullptr, nullptr);
}

// Empty for an object that was not created by an element factory.
inline std::string factoryNameOf(GstObject* object) {
  GstElementFactory* const factory = GST_IS_ELEMENT(object) ? gst_element_get_factory(GST_ELEMENT(object)) : nullptr;
  return factory ? GST_OBJECT_NAME(factory) : "";
}

}  // namespace steadyframe

#include "nvidia_plugin.h"

namespace stand_in {

GstBuffer* invert(GstBuffer* buffer) {
  GstBuffer* const copy = gst_buffer_copy_deep(buffer);
  gst_buffer_unref(buffer);
  GstMapInfo bytes;
  gst_buffer_map(copy, &bytes, GST_MAP_READWRITE);
  for (gsize index = 0; index < bytes.size; ++index) bytes.data[index] = ~bytes.data[index];
  gst_buffer_unmap(copy, &bytes);
  return copy;
}

void describe(gpointer elementClass, const char* category, const char* sinkCaps, const char* sourceCaps) {
  GstElementClass* const element = GST_ELEMENT_CLASS(elementClass);
  gst_element_class_set_static_metadata(element, "Stand-in", category, "Not NVIDIA's element", "steadyframe's tests");
  const auto addPad = [element](const char* name, GstPadDirection direction, const char* text) {
    GstCaps* const caps = gst_caps_from_string(text);
    gst_element_class_add_pad_template(element, gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps));
    gst_caps_unref(caps);
  };
  if (sinkCaps) addPad("sink", GST_PAD_SINK, sinkCaps);
  addPad("src", GST_PAD_SRC, sourceCaps);
}

}  // namespace stand_in

static gboolean registerElements(GstPlugin* plugin) {
  return gst_element_register(plugin, "nvarguscamerasrc", GST_RANK_PRIMARY, stand_in::argusType()) &&
         gst_element_register(plugin, "nvvidconv", GST_RANK_PRIMARY, stand_in::converterType()) &&
         gst_element_register(plugin, "nvv4l2decoder", GST_RANK_PRIMARY + 11, stand_in::decoderType());
}

#define PACKAGE "steadyframe"
#pragma GCC visibility push(default)
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, nvidiastandins, "Stand-ins for Jetson's elements",
                  registerElements, "1", GST_LICENSE_UNKNOWN, PACKAGE, "tests")
#pragma GCC visibility pop

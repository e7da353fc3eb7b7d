// Filters that end the process at their first frame, as a faulty decoder does. `segfault` crashes in a worker thread
// of its own. `oomkill` dies as it would by the kernel's out-of-memory killer.
#include <gst/base/gstbasetransform.h>

#include <csignal>
#include <thread>

namespace {

int* volatile nowhere = nullptr;

template <void (*crash)()>
gboolean registerFilter(GstPlugin* plugin, const char* name) {
  const auto initialiseClass = +[](gpointer type, gpointer) {
    GstElementClass* const element = GST_ELEMENT_CLASS(type);
    gst_element_class_set_static_metadata(element, "Crash", "Filter", "Ends the process", "steadyframe's tests");
    gst_element_class_add_pad_template(element,
                                       gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_CAPS_ANY));
    gst_element_class_add_pad_template(element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_CAPS_ANY));
    GST_BASE_TRANSFORM_CLASS(type)->transform_ip = [](GstBaseTransform*, GstBuffer*) {
      crash();
      return GST_FLOW_OK;
    };
  };
  const GType type = g_type_register_static_simple(GST_TYPE_BASE_TRANSFORM, name, sizeof(GstBaseTransformClass),
                                                   initialiseClass, sizeof(GstBaseTransform), nullptr, GTypeFlags{});
  return gst_element_register(plugin, name, GST_RANK_NONE, type);
}

void segfault() {
  std::thread([] { *nowhere = 1; }).join();
}

void oomKill() {
  raise(SIGKILL);
}

gboolean registerFilters(GstPlugin* plugin) {
  return registerFilter<segfault>(plugin, "segfault") && registerFilter<oomKill>(plugin, "oomkill");
}

}  // namespace

#define PACKAGE "steadyframe"
#pragma GCC visibility push(default)
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, crashelements, "Filters that end the process", registerFilters,
                  "1", GST_LICENSE_UNKNOWN, PACKAGE, "tests")
#pragma GCC visibility pop

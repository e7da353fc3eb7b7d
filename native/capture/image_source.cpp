#include "capture/image_source.h"

#include <gst/app/gstappsrc.h>
#include <gst/video/video.h>

#include <stdexcept>

namespace steadyframe {

std::shared_ptr<GstSample> sampleOfImage(const FrameView& image) {
  if (image.format != PixelFormat::kRgba) throw std::invalid_argument("only an RGBA image can be played");
  startGStreamer();
  GstVideoInfo info;
  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_RGBA, image.size.width, image.size.height);
  const GstPtr<GstCaps> caps(gst_video_info_to_caps(&info));

  auto* const pixels = static_cast<uint8_t*>(g_malloc(info.size));
  const GstPtr<GstBuffer> buffer(gst_buffer_new_wrapped(pixels, info.size));
  pack(image, pixels);
  GST_BUFFER_PTS(buffer.get()) = 0;
  return GstPtr<GstSample>(gst_sample_new(buffer.get(), caps.get(), nullptr, nullptr));
}

void feedImage(GstElement* appsrc, GstSample* image) {
  g_object_set(appsrc, "caps", gst_sample_get_caps(image), "format", GST_FORMAT_TIME, nullptr);
  // An appsrc ignores an end-of-stream that is sent before it has started.
  GstAppSrcCallbacks callbacks{};
  callbacks.need_data = [](GstAppSrc* source, guint, gpointer sample) {
    gst_app_src_push_buffer(source, gst_buffer_ref(gst_sample_get_buffer(static_cast<GstSample*>(sample))));
    gst_app_src_end_of_stream(source);
  };
  gst_app_src_set_callbacks(GST_APP_SRC(appsrc), &callbacks, gst_sample_ref(image),
                            [](gpointer sample) { gst_sample_unref(static_cast<GstSample*>(sample)); });
}

}  // namespace steadyframe

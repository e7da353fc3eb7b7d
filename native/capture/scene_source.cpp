#include "capture/scene_source.h"

#include <gst/app/gstappsrc.h>
#include <gst/video/video.h>

#include "image/test_scene.h"

namespace steadyframe {
namespace {

class ScenePlayer {
 public:
  explicit ScenePlayer(const SceneSpec& spec) : spec_(spec) {
    GstStructure* const config = gst_buffer_pool_get_config(pool_);
    gst_buffer_pool_config_set_params(config, nullptr, packedBytes(PixelFormat::kNv12, spec.size), 0, 0);
    gst_buffer_pool_set_config(pool_, config);
    gst_buffer_pool_set_active(pool_, TRUE);
  }
  ScenePlayer(const ScenePlayer&) = delete;

  ~ScenePlayer() {
    gst_buffer_pool_set_active(pool_, FALSE);
    gst_object_unref(pool_);
  }

  void pushFrame(GstAppSrc* appsrc) {
    GstBuffer* buffer;
    if (gst_buffer_pool_acquire_buffer(pool_, &buffer, nullptr) != GST_FLOW_OK) return;
    const double seconds = static_cast<double>(frames_++) / spec_.fps;
    GstMapInfo pixels;
    gst_buffer_map(buffer, &pixels, GST_MAP_WRITE);
    paintTestScene(spec_.size, seconds, pixels.data);
    gst_buffer_unmap(buffer, &pixels);

    // The rows are packed, where GStreamer would assume that they are padded to four bytes.
    const Size size = spec_.size;
    gsize offsets[GST_VIDEO_MAX_PLANES] = {0, static_cast<gsize>(size.width) * size.height};
    gint strides[GST_VIDEO_MAX_PLANES] = {size.width, extentOf(PixelFormat::kNv12, size, 1).rowBytes};
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, size.width, size.height, 2,
                                   offsets, strides);
    GST_BUFFER_PTS(buffer) = static_cast<GstClockTime>(seconds * GST_SECOND);
    gst_app_src_push_buffer(appsrc, buffer);
  }

 private:
  const SceneSpec spec_;
  GstBufferPool* const pool_ = gst_buffer_pool_new();
  uint64_t frames_ = 0;
};

}  // namespace

void feedTestScene(GstElement* appsrc, const SceneSpec& spec) {
  GstVideoInfo info;
  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_NV12, spec.size.width, spec.size.height);
  gst_video_colorimetry_from_string(&info.colorimetry, GST_VIDEO_COLORIMETRY_BT709);
  gst_util_double_to_fraction(spec.fps, &info.fps_n, &info.fps_d);
  const GstPtr<GstCaps> caps(gst_video_info_to_caps(&info));
  g_object_set(appsrc, "caps", caps.get(), "format", GST_FORMAT_TIME, nullptr);

  GstAppSrcCallbacks callbacks{};
  callbacks.need_data = [](GstAppSrc* source, guint, gpointer player) {
    static_cast<ScenePlayer*>(player)->pushFrame(source);
  };
  gst_app_src_set_callbacks(GST_APP_SRC(appsrc), &callbacks, new ScenePlayer(spec),
                            [](gpointer player) { delete static_cast<ScenePlayer*>(player); });
}

}  // namespace steadyframe

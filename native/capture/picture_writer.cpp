#include "capture/picture_writer.h"

#include <gst/app/gstappsrc.h>

#include "image/preprocessor.h"

namespace steadyframe {
namespace {

constexpr GstClockTime kDeadline = 60 * GST_SECOND;

// Through the network's own pre-processing, so the picture shows the colours and the orientation that it saw.
GstBuffer* uprightBgra(const FrameView& frame) {
  const InputSpec input{frame.uprightSize(), Precision::kFloat16, Fit::kTopLeft, true};
  const size_t area = static_cast<size_t>(input.size.width) * input.size.height;
  std::vector<Half> planes(3 * area);
  Preprocessor(input, planes.data()).run(frame);

  auto* const pixels = static_cast<uint8_t*>(g_malloc(4 * area));
  for (size_t pixel = 0; pixel < area; ++pixel) {
    for (size_t plane = 0; plane < 3; ++plane) {
      pixels[4 * pixel + plane] = static_cast<uint8_t>(toFloat(planes[plane * area + pixel]) + 0.5f);
    }
    pixels[4 * pixel + 3] = 255;
  }
  return gst_buffer_new_wrapped(pixels, 4 * area);
}

}  // namespace

void writePicture(const FrameView& frame, std::vector<ElementSpec> elements) {
  const Size size = frame.uprightSize();
  const std::string caps = "video/x-raw,format=BGRA,framerate=0/1,width=" + std::to_string(size.width) +
                           ",height=" + std::to_string(size.height);
  elements.insert(elements.begin(), {"appsrc", {{"caps", caps}, {"format", "time"}}});
  Pipeline pipeline({{}, std::move(elements), {}, {}});
  pipeline.setState(GST_STATE_PLAYING);
  gst_app_src_push_buffer(GST_APP_SRC(pipeline.first()), uprightBgra(frame));
  gst_app_src_end_of_stream(GST_APP_SRC(pipeline.first()));
  if (!pipeline.poll(kDeadline)) throw PipelineFault("silence", "writing the picture took too long");
}

}  // namespace steadyframe

#include "encode/image_encoder.h"

#include <gst/app/gstappsink.h>

#include "image/preprocessor.h"

namespace steadyframe {
namespace {

SF_VECTORISED void interleave(const uint8_t* __restrict planes, size_t area, uint8_t* __restrict pixels) {
  for (size_t pixel = 0; pixel < area; ++pixel) {
    for (size_t plane = 0; plane < 3; ++plane) pixels[4 * pixel + plane] = planes[plane * area + pixel];
    pixels[4 * pixel + 3] = 255;
  }
}

// Uses the network's pre-processing, so the image has the colours and orientation that the network saw.
GstBuffer* uprightBgra(const FrameView& frame, Size size) {
  const InputSpec input{size, Precision::kUint8, Fit::kStretch, true};
  std::vector<uint8_t> planes(input.bytes());
  Preprocessor(input, planes.data()).run(frame);

  const size_t area = planes.size() / 3;
  auto* const pixels = static_cast<uint8_t*>(g_malloc(4 * area));
  interleave(planes.data(), area, pixels);
  GstBuffer* const buffer = gst_buffer_new_wrapped(pixels, 4 * area);
  GST_BUFFER_PTS(buffer) = 0;
  return buffer;
}

PipelineSpec withoutSource(std::vector<ElementSpec> elements) {
  elements.back().properties.insert({{"sync", "false"}, {"async", "false"}, {"wait-on-eos", "false"}});
  return {{}, std::move(elements), {}, {}};
}

// A source element would take a thread from GStreamer's pool, which the cameras share, and that thread might inherit
// our low priority.
void push(Pipeline& pipeline, const FrameView& frame, Size size) {
  const GstPtr<GstCaps> caps(gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "BGRA", "framerate",
                                                 GST_TYPE_FRACTION, 0, 1, "width", G_TYPE_INT, size.width, "height",
                                                 G_TYPE_INT, size.height, nullptr));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);

  pipeline.setState(GST_STATE_PLAYING);
  const GstPtr<GstPad> pad(gst_element_get_static_pad(pipeline.first(), "sink"));
  gst_pad_send_event(pad.get(), gst_event_new_stream_start("image"));
  gst_pad_send_event(pad.get(), gst_event_new_caps(caps.get()));
  gst_pad_send_event(pad.get(), gst_event_new_segment(&segment));
  const GstFlowReturn flow = gst_pad_chain(pad.get(), uprightBgra(frame, size));
  gst_pad_send_event(pad.get(), gst_event_new_eos());
  // This throws an element's own error message, if there is one.
  pipeline.poll(0);
  if (flow != GST_FLOW_OK) throw PipelineFault("stream", std::string("GStreamer returned ") + gst_flow_get_name(flow));
}

}  // namespace

void writeImage(const FrameView& frame, std::vector<ElementSpec> elements) {
  Pipeline pipeline(withoutSource(std::move(elements)));
  push(pipeline, frame, frame.uprightSize());
}

std::vector<uint8_t> encodeImage(const FrameView& frame, Size size, std::vector<ElementSpec> elements) {
  elements.push_back({"appsink", {}});
  Pipeline pipeline(withoutSource(std::move(elements)));
  push(pipeline, frame, size);
  const GstPtr<GstSample> sample(gst_app_sink_try_pull_sample(GST_APP_SINK(pipeline.last()), 0));
  if (!sample) throw PipelineFault("stream", "the encoder produced no output");
  GstBuffer* const buffer = gst_sample_get_buffer(sample.get());
  std::vector<uint8_t> bytes(gst_buffer_get_size(buffer));
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return bytes;
}

}  // namespace steadyframe

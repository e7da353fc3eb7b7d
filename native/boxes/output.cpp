#include "boxes/output.h"

#include <algorithm>

#include "boxes/decode.h"

namespace steadyframe {
namespace {

// Real offsets stay within a few cells.
constexpr float kFarthestOffset = 16;
constexpr float kHighestScore = 1.5f;
constexpr float kLowestScore = -0.5f;
// A box's centre and size as shares of the input stay under this, and in pixels hardly ever do.
constexpr float kHighestShare = 1.5f;

bool isFloat(const Field& field) {
  return field.tensor >= 0 && (field.precision == Precision::kFloat32 || field.precision == Precision::kFloat16);
}

void bindField(Field& field, size_t rows, size_t columns, const std::vector<TensorMemory>& outputs) {
  field.start = nullptr;
  if (field.tensor < 0) return;
  requireMatch(static_cast<size_t>(field.tensor) < outputs.size());
  requireMatch(field.offset >= 0 && field.rowStep >= 0 && field.step >= 0);
  const TensorMemory& tensor = outputs[field.tensor];
  const size_t last = field.offset + (rows - 1) * field.rowStep + (columns - 1) * field.step;
  requireMatch(last < tensor.bytes / bytesOf(field.precision));
  field.start = static_cast<const uint8_t*>(tensor.data) + field.offset * bytesOf(field.precision);
}

// -kSane if none of the row's scores is a number.
float bestScore(const BoundOutput& output, int row) {
  const int columns = output.labels.start ? 1 : output.classes;
  Box best;
  if (output.scores.precision == Precision::kFloat16) {
    decoding::pickClass(decoding::rowOf<Half>(output.scores, row), output.scores.step, 0, columns, best);
  } else {
    decoding::pickClass(decoding::rowOf<float>(output.scores, row), output.scores.step, 0, columns, best);
  }
  return best.score;
}

}  // namespace

void BoundOutput::setMinScore(float score) {
  minScore = score;
  // The floor keeps the logit finite, and so above that of a row with no usable score.
  threshold = logits ? std::log(std::max(score, 1e-30f) / (1 - score)) : score;
}

BoundOutput bindOutput(const OutputSpec& spec, const std::vector<TensorMemory>& outputs) {
  requireMatch(spec.rows > 0 && spec.firstClass >= 0 && spec.firstClass < spec.classes);
  requireMatch(isFloat(spec.boxes) && isFloat(spec.scores));
  requireMatch(spec.objectness.tensor < 0 || spec.objectness.precision == spec.scores.precision);
  BoundOutput bound{spec};
  bound.setMinScore(spec.minScore);
  bindField(bound.boxes, spec.rows, 4, outputs);
  bindField(bound.scores, spec.rows, spec.labels.tensor < 0 ? spec.classes : 1, outputs);
  bindField(bound.objectness, spec.rows, 1, outputs);
  bindField(bound.labels, spec.rows, 1, outputs);
  bindField(bound.count, 1, 1, outputs);
  return bound;
}

void checkValues(const BoundOutput& output) {
  // The rows past a count may hold anything.
  if (output.count.start) return;
  const auto refuseIfMostRows = [&](auto isWrong, const char* reason) {
    int wrong = 0;
    for (int row = 0; row < output.rows; ++row)
      wrong += isWrong(decoding::quadOf(output.boxes, row), bestScore(output, row));
    if (wrong > output.rows / 2) throw std::runtime_error(reason);
  };
  using decoding::Quad;
  refuseIfMostRows(
      [](Quad box, float score) { return !(std::fabs(score) < decoding::kSane && std::isfinite(box.x + box.y)); },
      "most of its values are not finite, as after an overflow in float16; export it again in float32");
  if (output.logits || output.labels.start) return;
  refuseIfMostRows(
      [&](Quad box, float) { return output.coding == BoxCoding::kGrid && box.x > kFarthestOffset; },
      "its boxes are decoded already; set model.family to yolox_decoded for a YOLOX, or yolov5 for a YOLOv6");
  refuseIfMostRows([](Quad, float score) { return score > kHighestScore; },
                   "its class scores are far above 1, as a pose model's keypoints are; use a detection export");
  refuseIfMostRows([](Quad, float score) { return score < kLowestScore; },
                   "its class scores are below 0, as they are before a sigmoid; export it with its whole head");
  refuseIfMostRows(
      [&](Quad box, float) {
        const float highest = std::max({box.x, box.y, box.across, box.down});
        return output.coding != BoxCoding::kGrid && !output.normalised && box.x > 0 && highest < kHighestShare;
      },
      "its boxes are shares of the input and not pixels, as in a model converted from TFLite; export it straight to "
      "ONNX");
}

}  // namespace steadyframe

#include "boxes/output.h"

#include <algorithm>

#include "boxes/decode.h"

namespace steadyframe {
namespace {

// Real offsets stay within a few cells.
constexpr float kFarthestOffset = 16;
constexpr float kHighestScore = 1.5f;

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

bool hasWildScore(const BoundOutput& output, int row) {
  Box best;
  if (output.scores.precision == Precision::kFloat16) {
    decoding::pickClass(decoding::rowOf<Half>(output.scores, row), output.scores.step, 0, output.classes, best);
  } else {
    decoding::pickClass(decoding::rowOf<float>(output.scores, row), output.scores.step, 0, output.classes, best);
  }
  return best.score > kHighestScore;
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
  int farOffsets = 0;
  int wildScores = 0;
  for (int row = 0; row < output.rows; ++row) {
    farOffsets += output.coding == BoxCoding::kGrid && decoding::quadOf(output.boxes, row).x > kFarthestOffset;
    wildScores += !output.logits && !output.labels.start && hasWildScore(output, row);
  }
  if (farOffsets > output.rows / 2) {
    throw std::runtime_error(
        "its boxes are decoded already; set model.family to yolox_decoded, or yolov5 if it is no YOLOX");
  }
  if (wildScores > output.rows / 2) {
    throw std::runtime_error(
        "its class scores are far above 1, as a pose model's keypoints are; use a detection export");
  }
}

}  // namespace steadyframe

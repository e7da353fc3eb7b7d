#pragma once

#include <cmath>

#include "boxes/output.h"

// The arithmetic that turns one row of a network's outputs into a box, on the CPU and on the GPU.
// No value from the network is ever used as an index.
namespace steadyframe {

struct alignas(16) Box {
  float left, top, right, bottom;
  float score;
  int label;
  int row;  // Breaks ties, as the GPU reports boxes in any order.
};

namespace decoding {

// A broken network gives NaN or infinity, and both fail a comparison with this.
constexpr float kSane = 1e9f;

template <class Element>
SF_SHARED const Element* rowOf(const Field& field, int row) {
  return static_cast<const Element*>(field.start) + static_cast<size_t>(row) * field.rowStep;
}

SF_SHARED float valueAt(const Field& field, int row) {
  if (field.precision == Precision::kFloat32) return *rowOf<float>(field, row);
  if (field.precision == Precision::kFloat16) return toFloat(*rowOf<Half>(field, row));
  if (field.precision == Precision::kInt32) return static_cast<float>(*rowOf<int32_t>(field, row));
  if (field.precision == Precision::kInt64) return static_cast<float>(*rowOf<int64_t>(field, row));
  return *rowOf<uint8_t>(field, row);
}

template <class Element>
SF_SHARED void pickClass(const Element* scores, size_t step, int begin, int end, Box& box) {
  box.score = -kSane;
  box.label = begin;
#ifdef __CUDA_ARCH__
  // A GPU thread waits for each load unless several are under way.
#pragma unroll 16
#endif
  for (int label = begin; label < end; ++label) {
    const float score = toFloat(scores[label * step]);
    if (score > box.score) {
      box.score = score;
      box.label = label;
    }
  }
}

SF_SHARED bool readLabel(const OutputSpec& spec, int row, Box& box) {
  const float id = valueAt(spec.labels, row) + 0.5f;
  if (!(id >= static_cast<float>(spec.firstClass) && id < static_cast<float>(spec.classes))) return false;
  box.label = static_cast<int>(id);
  return true;
}

struct Quad {
  float x, y, across, down;
};

template <class Element>
SF_SHARED Quad quadAt(const Field& field, int row) {
  const Element* const values = rowOf<Element>(field, row);
  const size_t step = field.step;
  return {toFloat(values[0]), toFloat(values[step]), toFloat(values[2 * step]), toFloat(values[3 * step])};
}

SF_SHARED Quad quadOf(const Field& field, int row) {
  return field.precision == Precision::kFloat16 ? quadAt<Half>(field, row) : quadAt<float>(field, row);
}

// A row past the last grid gets no area.
SF_SHARED Quad fromGrid(Quad offsets, Size input, int cell) {
  for (int stride = 8; stride <= 64; stride *= 2) {
    const int columns = (input.width + stride - 1) / stride;
    const int cells = columns * ((input.height + stride - 1) / stride);
    if (cell < cells) {
      return {(offsets.x + cell % columns) * stride, (offsets.y + cell / columns) * stride,
              expf(offsets.across) * stride, expf(offsets.down) * stride};
    }
    cell -= cells;
  }
  return {};
}

SF_SHARED bool placeBox(const OutputSpec& spec, int row, Box& box) {
  Quad quad = quadOf(spec.boxes, row);
  if (spec.coding == BoxCoding::kGrid) quad = fromGrid(quad, spec.input, row);
  if (spec.coding == BoxCoding::kCornersYFirst) quad = {quad.y, quad.x, quad.down, quad.across};
  if (spec.coding == BoxCoding::kGrid || spec.coding == BoxCoding::kCentre) {
    quad = {quad.x - quad.across / 2, quad.y - quad.down / 2, quad.x + quad.across / 2, quad.y + quad.down / 2};
  }
  const float unitX = spec.normalised ? static_cast<float>(spec.input.width) : 1.0f;
  const float unitY = spec.normalised ? static_cast<float>(spec.input.height) : 1.0f;
  box.left = quad.x * unitX;
  box.top = quad.y * unitY;
  box.right = quad.across * unitX;
  box.bottom = quad.down * unitY;
  return quad.across > quad.x && quad.down > quad.y &&
         fabsf(box.left) + fabsf(box.top) + fabsf(box.right) + fabsf(box.bottom) < kSane;
}

}  // namespace decoding

// Gives one of a row's `choices()` as a box in input pixels, if its score is above the threshold.
// `Element` is the type of the scores.
template <class Element>
SF_SHARED bool decodeRow(const BoundOutput& spec, int row, int choice, Box& box) {
  using namespace decoding;
  float objectness = 1;
  if (spec.objectness.start) {
    objectness = toFloat(*rowOf<Element>(spec.objectness, row));
    // Class scores are at most 1, so most rows end here, with their classes unread.
    if (!(objectness > spec.threshold)) return false;
  }
  const int begin = spec.labels.start ? 0 : spec.firstClass + choice;
  const int end = spec.labels.start || spec.everyClass ? begin + 1 : spec.classes;
  pickClass(rowOf<Element>(spec.scores, row), spec.scores.step, begin, end, box);
  box.score *= objectness;
  if (!(box.score > spec.threshold && box.score < kSane)) return false;

  if (spec.count.start && !(static_cast<float>(row) < valueAt(spec.count, 0))) return false;
  if (spec.labels.start && !readLabel(spec, row, box)) return false;
  if (spec.logits) box.score = 1 / (1 + expf(-box.score));
  box.row = row * spec.choices() + choice;
  return placeBox(spec, row, box);
}

}  // namespace steadyframe

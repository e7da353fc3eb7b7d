#pragma once

#include <cmath>

#include "base/portable.h"
#include "base/tensor.h"
#include "image/frame.h"

// The arithmetic that turns one row of a network's output into a box, on the CPU and on the GPU.
namespace steadyframe {

enum class OutputLayout {
  kGridRows,      // [rows, 5 + classes]: offsets from a grid cell, log sizes, objectness, class scores.
  kPixelColumns,  // [4 + classes, rows]: centre and size in input pixels, class scores.
};

struct OutputSpec {
  OutputLayout layout = OutputLayout::kGridRows;
  Precision precision = Precision::kFloat32;
  int rows = 0;
  int classes = 0;
  Size input;
  float minScore = 0;

  size_t bytes() const { return bytesOf(precision) * rows * (classes + (layout == OutputLayout::kGridRows ? 5 : 4)); }
};

struct alignas(16) Box {
  float left, top, right, bottom;
  float score;
  int label;
  int row;  // Breaks ties, as the GPU reports boxes in any order.
};

namespace decoding {

template <class Element>
SF_SHARED void pickClass(const Element* scores, int classes, size_t stride, Box& box) {
  box.score = 0;
  box.label = 0;
#ifdef __CUDA_ARCH__
  // A GPU thread waits for each load unless several are under way.
#pragma unroll 16
#endif
  for (int label = 0; label < classes; ++label) {
    const float score = toFloat(scores[label * stride]);
    if (score > box.score) {
      box.score = score;
      box.label = label;
    }
  }
}

// False for what a broken network gives: NaN, infinity or no area.
SF_SHARED bool placeBox(float centreX, float centreY, float width, float height, Box& box) {
  constexpr float kSane = 1e9f;
  box.left = centreX - width / 2;
  box.top = centreY - height / 2;
  box.right = centreX + width / 2;
  box.bottom = centreY + height / 2;
  return width > 0 && height > 0 && fabsf(centreX) + fabsf(centreY) + width + height + box.score < kSane;
}

template <class Element>
SF_SHARED bool gridRow(const OutputSpec& spec, const Element* tensor, int row, Box& box) {
  const Element* const values = tensor + static_cast<size_t>(row) * (5 + spec.classes);
  const float objectness = toFloat(values[4]);
  // Class scores are at most 1, so most rows end here, with their classes unread.
  if (!(objectness > spec.minScore)) return false;
  pickClass(values + 5, spec.classes, 1, box);
  box.score *= objectness;
  if (!(box.score > spec.minScore)) return false;

  int cell = row;
  for (int stride = 8; stride <= 32; stride *= 2) {
    const int columns = (spec.input.width + stride - 1) / stride;
    const int cells = columns * ((spec.input.height + stride - 1) / stride);
    if (cell < cells) {
      return placeBox((toFloat(values[0]) + cell % columns) * stride, (toFloat(values[1]) + cell / columns) * stride,
                      expf(toFloat(values[2])) * stride, expf(toFloat(values[3])) * stride, box);
    }
    cell -= cells;
  }
  return false;
}

template <class Element>
SF_SHARED bool pixelColumn(const OutputSpec& spec, const Element* tensor, int row, Box& box) {
  const Element* const values = tensor + row;
  const size_t stride = spec.rows;
  pickClass(values + 4 * stride, spec.classes, stride, box);
  return box.score > spec.minScore && placeBox(toFloat(values[0]), toFloat(values[stride]), toFloat(values[2 * stride]),
                                               toFloat(values[3 * stride]), box);
}

}  // namespace decoding

// Gives the row's best class and its box in input pixels, if the score is above the threshold.
template <class Element>
SF_SHARED bool decodeRow(const OutputSpec& spec, const Element* tensor, int row, Box& box) {
  box.row = row;
  return spec.layout == OutputLayout::kGridRows ? decoding::gridRow(spec, tensor, row, box)
                                                : decoding::pixelColumn(spec, tensor, row, box);
}

}  // namespace steadyframe

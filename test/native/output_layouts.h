#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "check.h"
#include "tasks/cpu_decoder.h"

// Outputs with known boxes in each exporter's layout. The CPU's and the GPU's tests decode the same ones.
namespace steadyframe {

enum class Layout {
  kYolox,
  kYolov5,
  kYolov8,
  kEndToEnd,
  kQueryScores,
  kDetr,
  kRfDetr,
  kEfficientNms,
  kTensorFlow,
  kSsd
};

constexpr Layout kAllLayouts[] = {Layout::kYolox,       Layout::kYolov5, Layout::kYolov8, Layout::kEndToEnd,
                                  Layout::kQueryScores, Layout::kDetr,   Layout::kRfDetr, Layout::kEfficientNms,
                                  Layout::kTensorFlow,  Layout::kSsd};

struct Table {
  int rows;
  int classes;
  Size input;
  float minScore;
};

// Each tensor is just as long as its values, so a sanitizer sees any read past it.
struct Outputs {
  Outputs(Layout layout, Precision floats, const Table& table) {
    spec.rows = table.rows;
    spec.classes = table.classes;
    spec.input = table.input;
    spec.minScore = table.minScore;
    if (layout <= Layout::kQueryScores) {
      layOutOneTensor(layout, floats);
    } else {
      layOutSeveral(layout, floats);
    }
  }

  void set(const OutputField& field, int row, int column, double value) {
    const size_t index = field.offset + static_cast<size_t>(row) * field.rowStep + column * field.step;
    void* const at = &tensors[field.tensor].at(index * bytesOf(field.precision));
    if (field.precision == Precision::kInt64) {
      *static_cast<int64_t*>(at) = static_cast<int64_t>(value);
    } else if (field.precision == Precision::kInt32) {
      *static_cast<int32_t*>(at) = static_cast<int32_t>(value);
    } else if (field.precision == Precision::kFloat16 && !std::isfinite(value)) {
      static_cast<Half*>(at)->bits = std::isnan(value) ? 0x7e00 : 0x7c00;
    } else {
      withElements(field.precision, at, [&](auto* element) { store(*element, static_cast<float>(value)); });
    }
  }

  std::vector<TensorMemory> memory() {
    std::vector<TensorMemory> all;
    for (std::vector<uint8_t>& bytes : tensors) all.push_back({bytes.data(), bytes.size()});
    return all;
  }

  std::vector<Box> decode() {
    std::vector<Box> boxes;
    CpuDecoder(spec, memory()).run(boxes);
    return boxes;
  }

  OutputSpec spec;
  std::vector<std::vector<uint8_t>> tensors;

 private:
  OutputField addTensor(Precision precision, int rows, int columns) {
    tensors.emplace_back(bytesOf(precision) * rows * columns);
    return {static_cast<int>(tensors.size()) - 1, precision, 0, columns, 1};
  }

  void layOutOneTensor(Layout layout, Precision floats) {
    const bool objectness = layout == Layout::kYolox || layout == Layout::kYolov5;
    const bool labelled = layout == Layout::kEndToEnd;
    spec.boxes = addTensor(floats, spec.rows, labelled ? 6 : 4 + objectness + spec.classes);
    if (layout == Layout::kYolov8) spec.boxes = {0, floats, 0, 1, spec.rows};
    const auto column = [&](int index) {
      return OutputField{0, floats, index * spec.boxes.step, spec.boxes.rowStep, spec.boxes.step};
    };
    spec.scores = column(4 + objectness);
    if (objectness) spec.objectness = column(4);
    if (labelled) spec.labels = column(5);
    spec.coding = layout == Layout::kYolox ? BoxCoding::kGrid : labelled ? BoxCoding::kCorners : BoxCoding::kCentre;
    spec.normalised = layout == Layout::kQueryScores;
  }

  void layOutSeveral(Layout layout, Precision floats) {
    const bool tensorFlow = layout == Layout::kTensorFlow;
    const bool labelled = layout != Layout::kRfDetr && layout != Layout::kSsd;
    if (layout == Layout::kEfficientNms || tensorFlow)
      spec.count = addTensor(tensorFlow ? floats : Precision::kInt32, 1, 1);
    if (labelled) {
      const Precision integers = layout == Layout::kDetr ? Precision::kInt64 : Precision::kInt32;
      spec.labels = addTensor(tensorFlow ? floats : integers, spec.rows, 1);
    }
    spec.boxes = addTensor(layout == Layout::kDetr ? Precision::kFloat32 : floats, spec.rows, 4);
    spec.scores = addTensor(floats, spec.rows, labelled ? 1 : spec.classes);
    spec.logits = spec.everyClass = layout == Layout::kRfDetr;
    spec.coding = tensorFlow ? BoxCoding::kCornersYFirst : spec.logits ? BoxCoding::kCentre : BoxCoding::kCorners;
    spec.normalised = tensorFlow || !labelled;
    spec.firstClass = (tensorFlow || layout == Layout::kSsd) && spec.classes > 1;
  }
};

namespace planting {

// Its grids have 16x8, 8x4 and 4x2 cells. Sides that are powers of two keep normalised boxes exact in float16.
constexpr Size kInput{128, 64};
constexpr int kRows = 168;

inline Box plantBox(check::Random& random, Outputs& outputs, int row) {
  const OutputSpec& spec = outputs.spec;
  float left = random.between(-8, 100), top = random.between(-8, 50);
  float width = random.between(1, 60), height = random.between(1, 30);
  std::vector<float> values = {left, top, left + width, top + height};
  if (spec.coding == BoxCoding::kCornersYFirst) values = {top, left, top + height, left + width};
  if (spec.coding == BoxCoding::kCentre) values = {left + width / 2, top + height / 2, width, height};
  if (spec.coding == BoxCoding::kGrid) {
    const int stride = row < 128 ? 8 : row < 160 ? 16 : 32, cell = row - (row < 128 ? 0 : row < 160 ? 128 : 160);
    values.clear();
    while (values.size() < 4) values.push_back(random.between(-8, 16) / 8.0f);
    width = std::exp(values[2]) * stride;
    height = std::exp(values[3]) * stride;
    left = (cell % (128 / stride) + values[0]) * stride - width / 2;
    top = (cell / (128 / stride) + values[1]) * stride - height / 2;
  }
  for (int index = 0; index < 4; ++index) {
    const bool across = (index % 2 == 0) != (spec.coding == BoxCoding::kCornersYFirst);
    outputs.set(spec.boxes, row, index, values[index] / (!spec.normalised ? 1 : across ? kInput.width : kInput.height));
  }
  return {left, top, left + width, top + height, 0, 0, row};
}

// Returns the row's boxes, ignoring the threshold. No score is close to a threshold that the tests use.
inline std::vector<Box> plantScores(check::Random& random, Outputs& outputs, Box box) {
  const OutputSpec& spec = outputs.spec;
  std::vector<Box> offered;
  if (spec.logits) {
    for (int label = 0; label < spec.classes; ++label) {
      const float logit = random.between(-6, 2) + 0.5f;
      outputs.set(spec.scores, box.row, label, logit);
      Box& choice = offered.emplace_back(box);
      choice.score = 1 / (1 + std::exp(-logit));
      choice.label = label;
      choice.row = box.row * spec.classes + label;
    }
    return offered;
  }
  box.score = (2 * random.between(4, 15) + 1) / 32.0f;
  box.label = random.between(spec.firstClass, spec.classes - 1);
  if (spec.labels.tensor >= 0) {
    outputs.set(spec.scores, box.row, 0, box.score);
    outputs.set(spec.labels, box.row, 0, box.label);
    return {box};
  }
  for (int label = 0; label < spec.classes; ++label) {
    const float other = label < spec.firstClass ? 1 : random.between(0, 8) / 32.0f;
    outputs.set(spec.scores, box.row, label, label == box.label ? box.score : other);
  }
  if (spec.objectness.tensor >= 0) {
    const float objectness = random.flip() ? 0.75f : 0.25f;
    outputs.set(spec.objectness, box.row, 0, objectness);
    box.score *= objectness;
  }
  return {box};
}

inline void breakRow(check::Random& random, Outputs& outputs, int row) {
  const OutputSpec& spec = outputs.spec;
  const double extreme = random.flip() ? NAN : INFINITY;
  const bool labelled = spec.labels.tensor >= 0;
  const int part = random.between(0, labelled ? 2 : 1);
  if (part == 0) {
    outputs.set(spec.boxes, row, random.between(0, 3), extreme);
  } else if (part == 1) {
    for (int label = 0; label < (labelled ? 1 : spec.classes); ++label) outputs.set(spec.scores, row, label, extreme);
  } else {
    // The largest value's low bits would be a valid class.
    const Precision type = spec.labels.precision;
    const double huge = type == Precision::kInt64 ? 0x1p40 : type == Precision::kInt32 ? 0x1p30 : extreme;
    const double ids[] = {spec.firstClass - 1.0, 1.0 * spec.classes, huge};
    outputs.set(spec.labels, row, 0, ids[random.between(0, 2)]);
  }
}

inline std::vector<Box> plant(check::Random& random, Outputs& outputs, bool someBroken) {
  const OutputSpec& spec = outputs.spec;
  const int count = spec.count.tensor < 0 ? kRows : someBroken ? kRows - 20 : kRows + 500;
  if (spec.count.tensor >= 0) outputs.set(spec.count, 0, 0, count);
  std::vector<Box> expected;
  for (int row = 0; row < kRows; ++row) {
    const std::vector<Box> offered = plantScores(random, outputs, plantBox(random, outputs, row));
    if (someBroken && random.between(0, 3) == 0) {
      breakRow(random, outputs, row);
    } else if (row < count) {
      std::copy_if(offered.begin(), offered.end(), back_inserter(expected),
                   [&](const Box& box) { return box.score > spec.minScore; });
    }
  }
  return expected;
}

}  // namespace planting

// Calls `use` with outputs and the boxes that they hold: some, every row's, and none.
template <class Use>
void forEachPlantedOutput(Use&& use) {
  using namespace planting;
  check::Random random(1);
  for (const Layout layout : kAllLayouts) {
    for (const Precision floats : {Precision::kFloat32, Precision::kFloat16}) {
      for (const Table& table :
           {Table{kRows, 1000, kInput, 0.5f}, {kRows, 1, kInput, 0.5f}, {kRows, 7, kInput, 0}, {kRows, 7, kInput, 1}}) {
        Outputs outputs(layout, floats, table);
        const std::vector<Box> planted = plant(random, outputs, table.minScore > 0);
        CHECK_THAT(planted.empty(), ==, (table.minScore == 1));
        if (table.minScore == 0) CHECK_THAT(static_cast<int>(planted.size()), ==, outputs.spec.maxCandidates());
        use(outputs, planted);
      }
    }
  }
}

template <class Use>
void forEachNoisyOutput(Use&& use) {
  check::Random random(2);
  for (const Layout layout : kAllLayouts) {
    for (const Precision floats : {Precision::kFloat32, Precision::kFloat16}) {
      Outputs outputs(layout, floats, {3549, 5, {416, 416}, 0.01f});
      for (std::vector<uint8_t>& tensor : outputs.tensors) {
        for (uint8_t& byte : tensor) byte = static_cast<uint8_t>(random.between(0, 255));
      }
      if (outputs.spec.count.tensor >= 0) outputs.set(outputs.spec.count, 0, 0, 60000);
      use(outputs);
    }
  }
}

inline void checkValid(const Box& box, const OutputSpec& spec) {
  CHECK(box.label >= spec.firstClass && box.label < spec.classes);
  CHECK(std::isfinite(box.left + box.top + box.right + box.bottom + box.score));
}

// The slack is for the last digits of an exponential, which differ between a CPU and a GPU.
inline void checkSameBoxes(std::vector<Box> actual, const std::vector<Box>& expected) {
  std::sort(actual.begin(), actual.end(), [](const Box& a, const Box& b) { return a.row < b.row; });
  CHECK_THAT(actual.size(), ==, expected.size());
  for (size_t index = 0; index < actual.size(); ++index) {
    const Box &a = actual[index], &b = expected[index];
    CHECK(a.row == b.row && a.label == b.label);
    CHECK_NEAR(a.score, b.score, 1e-6f);
    CHECK_THAT(std::abs(a.left - b.left) + std::abs(a.top - b.top), <=, 1e-3f);
    CHECK_THAT(std::abs(a.right - b.right) + std::abs(a.bottom - b.bottom), <=, 1e-3f);
  }
}

}  // namespace steadyframe

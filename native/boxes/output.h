#pragma once

#include <vector>

#include "base/tensor.h"
#include "image/frame.h"

// Every detector's outputs are one table with a row for each box. Families differ in where its columns lie.
namespace steadyframe {

// Where some columns of that table lie. Distances count elements.
struct Field {
  int tensor = -1;  // Among the outputs. Negative for columns that this network lacks.
  Precision precision = Precision::kFloat32;
  int offset = 0;
  int rowStep = 0;
  int step = 1;                 // From one column to the next.
  const void* start = nullptr;  // Set by `bindOutput`.
};

enum class BoxCoding {
  kGrid,    // Offsets from a cell of the grids of stride 8, 16 and so on, then log sizes.
  kCentre,  // Centre, then size.
  kCorners,
  kCornersYFirst,
};

struct OutputSpec {
  int rows = 0;
  int classes = 0;
  Size input;
  float minScore = 0;

  Field boxes;
  BoxCoding coding = BoxCoding::kCentre;
  bool normalised = false;  // Shares of the input's size, and not its pixels.

  Field scores;             // One for each class, or only one where there are labels.
  Field objectness;         // Multiplies the scores, and has their type.
  Field labels;             // The row's class.
  Field count;              // How many of the rows are in use.
  int firstClass = 0;       // Those before it are the background.
  bool logits = false;      // The scores still need a sigmoid.
  bool everyClass = false;  // A row gives a box for each class, and not only for its best.

  SF_SHARED int choices() const { return everyClass ? classes - firstClass : 1; }
  SF_SHARED int mostCandidates() const { return rows * choices(); }
};

// A spec whose fields point into CPU or GPU memory.
struct BoundOutput : OutputSpec {
  float threshold = 0;  // `minScore` in the network's own terms.

  void setMinScore(float score);
};

// Throws if any field reaches outside its tensor.
BoundOutput bindOutput(const OutputSpec& spec, const std::vector<TensorMemory>& outputs);

// Some mix-ups show only in the values, such as decoded boxes taken for raw ones. Throws on those,
// given the outputs for any picture, in CPU memory.
void checkValues(const BoundOutput& output);

}  // namespace steadyframe

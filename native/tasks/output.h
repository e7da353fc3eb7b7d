#pragma once

#include <vector>

#include "base/tensor.h"
#include "image/frame.h"

// A detector's outputs are treated as one table with a row for each box. Model families differ in where its columns
// are.
namespace steadyframe {

// The location of some columns of that table. Offsets and steps are in elements.
struct OutputField {
  int tensor = -1;  // An index into the outputs. Negative if the network lacks these columns.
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

  OutputField boxes;
  BoxCoding coding = BoxCoding::kCentre;
  bool normalised = false;  // Coordinates are fractions of the input size, not pixels.

  OutputField scores;       // One for each class, or only one where there are labels.
  OutputField objectness;   // Multiplies the scores, and has their type.
  OutputField labels;       // The row's class.
  OutputField count;        // How many of the rows are in use.
  int firstClass = 0;       // Classes before this one are background.
  bool logits = false;      // The scores still need a sigmoid.
  bool everyClass = false;  // A row yields a box for every class, not only for its best one.

  SF_HOST_DEVICE int candidatesPerRow() const { return everyClass ? classes - firstClass : 1; }
  SF_HOST_DEVICE int maxCandidates() const { return rows * candidatesPerRow(); }
};

// A spec whose fields point into CPU or GPU memory.
struct BoundOutput : OutputSpec {
  float threshold = 0;  // `minScore`, as a logit if the scores are logits.

  void setMinScore(float score);
};

// Throws if any field reaches outside its tensor.
BoundOutput bindOutput(const OutputSpec& spec, const std::vector<TensorMemory>& outputs);

// Some wrong exports, such as decoded boxes where raw ones are expected, show only in the output values. This throws
// for those. It takes the outputs for any image, in CPU memory.
void checkValues(const BoundOutput& output);

}  // namespace steadyframe

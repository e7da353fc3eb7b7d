#pragma once

#include <vector>

#include "boxes/decode.h"
#include "image/letterbox.h"

namespace steadyframe {

// Bounds the time that NMS takes when every row is above the threshold. YOLOv5 has 25,200 rows at 640 pixels.
constexpr size_t kMostComparedBoxes = 32768;

struct SelectionSpec {
  float nmsIou = 0.45f;  // 1 suppresses nothing.
  size_t maxDetections = 1000;
  std::vector<bool> wantedClasses;  // Empty keeps all. A class past its end is not wanted.
  size_t networkLimit = 0;          // The most boxes that the network can give, if it selects them itself.
};

struct Selection {
  std::vector<Box> boxes;  // Best first, in picture pixels.
  float cutScore = 0;      // Boxes that score up to this may be missing because of a limit. 0 if none is.
};

// Greedy NMS within each class. Reorders `candidates`.
Selection selectDetections(std::vector<Box>& candidates, const SelectionSpec& spec, const Letterbox& letterbox);

}  // namespace steadyframe

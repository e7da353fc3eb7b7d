#pragma once

#include <vector>

#include "boxes/decode.h"
#include "image/letterbox.h"

namespace steadyframe {

// Bounds the time that NMS takes when every row is above the threshold. YOLOv5 has 25,200 rows at 640 pixels.
constexpr size_t kMostComparedBoxes = 32768;

struct SelectionSpec {
  float nmsIou = 0.45f;  // 1 suppresses nothing.
  size_t maxDetections = 100;
  std::vector<bool> wantedClasses;  // Empty keeps all. A class past its end is not wanted.
};

// Greedy NMS within each class. Gives the survivors, best first, in picture pixels. Reorders `candidates`.
std::vector<Box> selectDetections(std::vector<Box>& candidates, const SelectionSpec& spec, const Letterbox& letterbox);

}  // namespace steadyframe

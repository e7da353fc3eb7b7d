#include "boxes/selection.h"

#include <algorithm>

namespace steadyframe {
namespace {

// Payloads round to a tenth of a pixel, which would leave a thinner box with no area.
constexpr float kThinnestSide = 0.125f;

float areaOf(const Box& box) {
  return (box.right - box.left) * (box.bottom - box.top);
}

bool overlaps(const Box& a, const Box& b, float iou) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  return width > 0 && height > 0 && width * height > iou * (areaOf(a) + areaOf(b) - width * height);
}

bool isWanted(const Box& box, const std::vector<bool>& wanted) {
  return wanted.empty() || (static_cast<size_t>(box.label) < wanted.size() && wanted[box.label]);
}

// A box may lie wholly in the padding, or outside the input.
bool showsInPicture(const Box& box, const Letterbox& letterbox) {
  return letterbox.pictureX(box.right) - letterbox.pictureX(box.left) >= kThinnestSide &&
         letterbox.pictureY(box.bottom) - letterbox.pictureY(box.top) >= kThinnestSide;
}

Box asDetection(Box box, const Letterbox& letterbox) {
  box.left = letterbox.pictureX(box.left);
  box.top = letterbox.pictureY(box.top);
  box.right = letterbox.pictureX(box.right);
  box.bottom = letterbox.pictureY(box.bottom);
  // A quantised network overshoots a little, and a broken one by any amount.
  box.score = std::min(box.score, 1.0f);
  return box;
}

}  // namespace

std::vector<Box> selectDetections(std::vector<Box>& candidates, const SelectionSpec& spec, const Letterbox& letterbox) {
  const auto isBetter = [](const Box& a, const Box& b) {
    return a.score != b.score ? a.score > b.score : a.row < b.row;
  };
  const auto begin = candidates.begin();
  auto end = std::partition(begin, candidates.end(), [&](const Box& box) {
    return isWanted(box, spec.wantedClasses) && showsInPicture(box, letterbox);
  });
  if (static_cast<size_t>(end - begin) > kMostComparedBoxes) {
    std::nth_element(begin, begin + kMostComparedBoxes, end, isBetter);
    end = begin + kMostComparedBoxes;
  }
  std::sort(begin, end, isBetter);

  std::vector<Box> kept;
  kept.reserve(std::min(candidates.size(), spec.maxDetections));
  for (auto box = begin; box != end && kept.size() < spec.maxDetections; ++box) {
    const auto suppresses = [&](const Box& better) {
      return better.label == box->label && overlaps(better, *box, spec.nmsIou);
    };
    if (spec.nmsIou >= 1 || std::none_of(kept.begin(), kept.end(), suppresses)) kept.push_back(*box);
  }
  for (Box& box : kept) box = asDetection(box, letterbox);
  return kept;
}

}  // namespace steadyframe

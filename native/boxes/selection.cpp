#include "boxes/selection.h"

#include <algorithm>

namespace steadyframe {
namespace {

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

Box inPicture(Box box, const Letterbox& letterbox) {
  box.left = letterbox.pictureX(box.left);
  box.top = letterbox.pictureY(box.top);
  box.right = letterbox.pictureX(box.right);
  box.bottom = letterbox.pictureY(box.bottom);
  return box;
}

}  // namespace

std::vector<Box> selectDetections(std::vector<Box>& candidates, const SelectionSpec& spec, const Letterbox& letterbox) {
  std::sort(candidates.begin(), candidates.end(),
            [](const Box& a, const Box& b) { return a.score != b.score ? a.score > b.score : a.row < b.row; });
  std::vector<Box> kept;
  kept.reserve(std::min(candidates.size(), spec.maxDetections));
  for (const Box& box : candidates) {
    if (kept.size() == spec.maxDetections) break;
    if (!isWanted(box, spec.wantedClasses)) continue;
    const auto suppresses = [&](const Box& better) {
      return spec.nmsIou < 1 && better.label == box.label && overlaps(better, box, spec.nmsIou);
    };
    // A box that lies wholly in the padding has no area in the picture.
    if (std::none_of(kept.begin(), kept.end(), suppresses) && areaOf(inPicture(box, letterbox)) > 0)
      kept.push_back(box);
  }
  for (Box& box : kept) box = inPicture(box, letterbox);
  return kept;
}

}  // namespace steadyframe

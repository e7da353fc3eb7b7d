#include "tasks/selection.h"

#include <algorithm>

namespace steadyframe {
namespace {

// Payloads round to a tenth of a pixel, which would leave a thinner box with no area.
constexpr float kMinBoxSide = 0.125f;

float areaOf(const Box& box) {
  return (box.right - box.left) * (box.bottom - box.top);
}

bool overlaps(const Box& a, const Box& b, float iou) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  return width > 0 && height > 0 && width * height > iou * (areaOf(a) + areaOf(b) - width * height);
}

bool isBetter(const Box& a, const Box& b) {
  return a.score != b.score ? a.score > b.score : a.row < b.row;
}

std::vector<Box>::iterator firstFrom(std::vector<Box>& leftToRight, float left) {
  return std::partition_point(leftToRight.begin(), leftToRight.end(), [&](const Box& box) { return box.left < left; });
}

// Only nearby boxes are compared, which keeps crowded scenes fast. A box that overlaps this one by `iou` is at most 1 /
// `iou` times as wide.
bool isSuppressed(const Box& box, std::vector<Box>& leftToRight, float iou) {
  const auto first = iou > 0 ? firstFrom(leftToRight, box.left - (box.right - box.left) / iou) : leftToRight.begin();
  for (auto other = first; other != leftToRight.end() && other->left < box.right; ++other) {
    if (other->label == box.label && overlaps(*other, box, iou)) return true;
  }
  return false;
}

bool isWanted(const Box& box, const std::vector<bool>& wanted) {
  return wanted.empty() || (static_cast<size_t>(box.label) < wanted.size() && wanted[box.label]);
}

// A box may lie wholly in the padding, or outside the input.
bool isVisibleInImage(const Box& box, const Letterbox& letterbox) {
  return letterbox.imageX(box.right) - letterbox.imageX(box.left) >= kMinBoxSide &&
         letterbox.imageY(box.bottom) - letterbox.imageY(box.top) >= kMinBoxSide;
}

Box asDetection(Box box, const Letterbox& letterbox) {
  box.left = letterbox.imageX(box.left);
  box.top = letterbox.imageY(box.top);
  box.right = letterbox.imageX(box.right);
  box.bottom = letterbox.imageY(box.bottom);
  // A quantised network overshoots a little, and a broken one by any amount.
  box.score = std::min(box.score, 1.0f);
  return box;
}

}  // namespace

Selection selectDetections(std::vector<Box>& candidates, const SelectionSpec& spec, const Letterbox& letterbox) {
  float cutoffScore = 0;
  if (spec.networkLimit > 0 && candidates.size() >= spec.networkLimit) {
    cutoffScore = std::max_element(candidates.begin(), candidates.end(), isBetter)->score;
  }
  const auto begin = candidates.begin();
  auto end = std::partition(begin, candidates.end(), [&](const Box& box) {
    return isWanted(box, spec.wantedClasses) && isVisibleInImage(box, letterbox);
  });
  if (static_cast<size_t>(end - begin) > kMaxComparedBoxes) {
    std::nth_element(begin, begin + kMaxComparedBoxes, end, isBetter);
    end = begin + kMaxComparedBoxes;
    cutoffScore = std::max(cutoffScore, end->score);
  }
  std::sort(begin, end, isBetter);

  std::vector<Box> kept;
  kept.reserve(std::min(candidates.size(), spec.maxDetections));
  for (auto box = begin; box != end; ++box) {
    if (spec.nmsIou < 1 && isSuppressed(*box, kept, spec.nmsIou)) continue;
    if (kept.size() == spec.maxDetections) {
      cutoffScore = std::max(cutoffScore, box->score);
      break;
    }
    kept.insert(firstFrom(kept, box->left), *box);
  }
  std::sort(kept.begin(), kept.end(), isBetter);
  for (Box& box : kept) box = asDetection(box, letterbox);
  return {std::move(kept), std::min(cutoffScore, 1.0f)};
}

}  // namespace steadyframe

export function iou([left, top, right, bottom], [otherLeft, otherTop, otherRight, otherBottom]) {
  const width = Math.max(0, Math.min(right, otherRight) - Math.max(left, otherLeft));
  const height = Math.max(0, Math.min(bottom, otherBottom) - Math.max(top, otherTop));
  const areas = (right - left) * (bottom - top) + (otherRight - otherLeft) * (otherBottom - otherTop);
  return (width * height) / (areas - width * height);
}

/** Of the confident expected boxes in these [actual, expected] lists, the share that has a close twin. */
export function shareMatched(pairs, leastIou = 0.9) {
  const matches = pairs.flatMap(([actual, expected]) =>
    expected
      .filter(({ score }) => score >= 0.4)
      .map((wanted) => actual.some((found) => found.class === wanted.class && iou(found.box, wanted.box) >= leastIou)),
  );
  return matches.filter(Boolean).length / matches.length;
}

// Mean average precision by the rules of the COCO benchmark, for all object sizes and up to 100 boxes a class and photo.

const THRESHOLDS = Array.from({ length: 10 }, (_, step) => 0.5 + step * 0.05);
const RECALL_STEPS = 100;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const byScore = (a, b) => b.score - a.score;

/** A box inside a crowd region counts as wholly overlapping it. */
function overlap([x, y, width, height], { bbox: [tx, ty, tWidth, tHeight], iscrowd }) {
  const shared =
    Math.max(0, Math.min(x + width, tx + tWidth) - Math.max(x, tx)) *
    Math.max(0, Math.min(y + height, ty + tHeight) - Math.max(y, ty));
  return shared / (iscrowd ? width * height : width * height + tWidth * tHeight - shared);
}

/** Marks each box as a hit or a miss. Boxes that only fall on a crowd are left out. */
function matchPhoto(boxes, truths, threshold) {
  const free = new Set(truths);
  return boxes.flatMap(({ bbox, score }) => {
    const near = [...free].filter((truth) => overlap(bbox, truth) >= threshold);
    const [best] = near.filter((truth) => !truth.iscrowd).sort((a, b) => overlap(bbox, b) - overlap(bbox, a));
    free.delete(best);
    return best || near.length === 0 ? { score, hit: best !== undefined } : [];
  });
}

function averagePrecision(marks, objects) {
  let hits = 0;
  const curve = marks.sort(byScore).map(({ hit }, rank) => {
    hits += hit;
    return { recall: hits / objects, precision: hits / (rank + 1) };
  });
  const bestFrom = (recall) =>
    curve.reduce((best, point) => (point.recall >= recall ? Math.max(best, point.precision) : best), 0);
  return mean(Array.from({ length: RECALL_STEPS + 1 }, (_, step) => bestFrom(step * 0.01)));
}

/** `results` are in COCO's results format. */
export function cocoScore({ images, annotations, categories }, results) {
  const photos = images.map(({ id }) => id).sort((a, b) => a - b);
  const perClass = categories.flatMap(({ id }) => {
    const truths = annotations.filter((truth) => truth.category_id === id);
    const boxes = results.filter((box) => box.category_id === id).sort(byScore);
    const objects = truths.filter((truth) => !truth.iscrowd).length;
    const within = (items, photo) => items.filter((item) => item.image_id === photo);
    const marksAt = (threshold) =>
      photos.flatMap((photo) => matchPhoto(within(boxes, photo).slice(0, 100), within(truths, photo), threshold));
    return objects === 0 ? [] : [THRESHOLDS.map((threshold) => averagePrecision(marksAt(threshold), objects))];
  });
  return { map: mean(perClass.flat()), map50: mean(perClass.map(([atHalf]) => atHalf)) };
}

/** Scores the lines of `steadyframe detect --json`. */
export function scorePayloads(labels, payloads) {
  const categoryIds = labels.categories.map(({ id }) => id).sort((a, b) => a - b);
  const results = payloads.flatMap(({ file, detections }) =>
    detections.map(({ class: index, score, box: [left, top, right, bottom] }) => ({
      image_id: labels.images.find(({ file_name }) => file.endsWith(file_name)).id,
      category_id: categoryIds[index],
      score,
      bbox: [left, top, right - left, bottom - top],
    })),
  );
  return cocoScore(labels, results);
}

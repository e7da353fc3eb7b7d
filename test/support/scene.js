// Where the test scene's shapes are, worked out here apart from the code that paints them.

const SHAPES = [
  { label: 'red_square', lane: 0.2, roundTripS: 8 },
  { label: 'green_circle', lane: 0.5, roundTripS: 12 },
  { label: 'blue_diamond', lane: 0.8, roundTripS: 18 },
];
const MODEL_SIDE = 320;

/** The box of each shape, by label. */
export function sceneBoxes({ width, height }, seconds) {
  const radius = 0.1 * Math.min(width, height);
  return Object.fromEntries(
    SHAPES.map(({ label, lane, roundTripS }) => {
      const phase = (seconds / roundTripS) % 1;
      const [x, y] = [width * (0.15 + 1.4 * Math.min(phase, 1 - phase)), lane * height];
      return [label, [x - radius, y - radius, x + radius, y + radius]];
    }),
  );
}

/** The boxes, in an image of this size, after it is turned clockwise. */
export function turnBoxes(boxes, { width, height }, degrees) {
  if (degrees === 0) return boxes;
  const turn = ([label, [left, top, right, bottom]]) => [label, [height - bottom, left, height - top, right]];
  return turnBoxes(Object.fromEntries(Object.entries(boxes).map(turn)), { width: height, height: width }, degrees - 90);
}

/** Whether a detections payload holds just these boxes, to within a chroma sample and two of the model's pixels. */
export function hasBoxes({ width, height, detections }, boxes) {
  const tolerance = 2 + (2 * Math.max(width, height)) / MODEL_SIDE;
  const isClose = ({ label, box }) => box.every((side, index) => Math.abs(side - boxes[label][index]) <= tolerance);
  return detections.length === Object.keys(boxes).length && detections.every(isClose);
}

export function showsScene(payload, seconds) {
  return hasBoxes(payload, sceneBoxes(payload, seconds));
}

/** For a stream that was joined at some moment of the scene's first four seconds, which the red square then tells. */
export function showsEarlyScene(payload) {
  const [left, , right] = payload.detections.find(({ label }) => label === 'red_square')?.box ?? [];
  return showsScene(payload, Math.max(0, (((left + right) / 2 / payload.width - 0.15) / 1.4) * 8));
}

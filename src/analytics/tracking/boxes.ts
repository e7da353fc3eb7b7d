import type { Detection } from '../../common/types/detections.js';

export type Box = Detection['box'];

/** Within these limits, areas and variances can neither overflow nor underflow. */
const MAX_COORDINATE = 1e7;
const MIN_SIDE = 1e-6;

export function isValid({ box, score }: Detection): boolean {
  return (
    Number.isFinite(score) &&
    box[2] - box[0] >= MIN_SIDE &&
    box[3] - box[1] >= MIN_SIDE &&
    Math.min(box[0], box[1]) >= -MAX_COORDINATE &&
    Math.max(box[2], box[3]) <= MAX_COORDINATE
  );
}

export function iou(a: Box, b: Box): number {
  const width = Math.min(a[2], b[2]) - Math.max(a[0], b[0]);
  const height = Math.min(a[3], b[3]) - Math.max(a[1], b[1]);
  if (width <= 0 || height <= 0) return 0;
  return (width * height) / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - width * height);
}

/** The width for the left and right edges (0 and 2), and the height for the top and bottom. */
export function sizeAlong(box: Box, edge: number): number {
  return edge % 2 === 0 ? box[2] - box[0] : box[3] - box[1];
}

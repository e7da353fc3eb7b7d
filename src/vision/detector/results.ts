import { round } from '../../common/statistics.js';
import type { Detection, DetectionsBody } from '../../common/types/detections.js';
import type { NativeResult } from '../addon.js';

const VALUES_PER_BOX = 6;
const SCORE_AT = 4;
/** Weak boxes cost the tracker time, so it gets as many as there are strong ones, or this many if that is more. */
const MIN_WEAK_BOX_LIMIT = 100;

/**
 * Splits the boxes of a detector that ran with a lower threshold. They are sorted by score, and only a better box can
 * suppress or displace another, so the first part is exactly what a detector with `minScore` would find.
 */
export function splitAtScore(boxes: Float32Array, minScore: number): [strong: Float32Array, weak: Float32Array] {
  // The addon compares in single precision, before any rounding.
  const threshold = Math.fround(minScore);
  let end = 0;
  while ((boxes[end + SCORE_AT] ?? 0) > threshold) end += VALUES_PER_BOX;
  return [boxes.subarray(0, end), boxes.subarray(end, end + Math.max(end, MIN_WEAK_BOX_LIMIT * VALUES_PER_BOX))];
}

/** Whether a limit, ours or the network's own, has removed a box above `minScore`. */
export function isCapped({ cutoffScore }: NativeResult, minScore: number): boolean {
  return cutoffScore > Math.fround(minScore);
}

export function toDetections(boxes: Float32Array, labels: string[]): Detection[] {
  const detections: Detection[] = [];
  for (let start = 0; start < boxes.length; start += VALUES_PER_BOX) {
    const at = (offset: number, digits: number): number => round(boxes[start + offset] ?? 0, digits);
    const id = at(5, 0);
    detections.push({
      label: labels[id] ?? '',
      class: id,
      score: at(SCORE_AT, 4),
      box: [at(0, 1), at(1, 1), at(2, 1), at(3, 1)],
    });
  }
  return detections;
}

export function toBody(result: NativeResult, camera: string, labels: string[]): DetectionsBody {
  const { boxes, totalMs, preMs, inferMs, postMs } = result;
  return {
    camera,
    frame: result.frame,
    width: result.width,
    height: result.height,
    latency_ms: {
      total: round(totalMs, 3),
      queue: round(Math.max(0, totalMs - preMs - inferMs - postMs), 3),
      pre: round(preMs, 3),
      infer: round(inferMs, 3),
      post: round(postMs, 3),
    },
    detections: toDetections(boxes, labels),
  };
}

import type { Detection, DetectionsBody } from '../mqtt/payloads.js';
import { round } from '../statistics.js';
import type { NativeResult } from './addon.js';

const VALUES_PER_BOX = 6;

export function toBody(result: NativeResult, camera: string, labels: string[]): DetectionsBody {
  const { boxes, totalMs, preMs, inferMs, postMs } = result;
  const detections: Detection[] = [];
  for (let start = 0; start < boxes.length; start += VALUES_PER_BOX) {
    const at = (offset: number, digits: number): number => round(boxes[start + offset] ?? 0, digits);
    const id = at(5, 0);
    detections.push({
      label: labels[id] ?? '',
      class: id,
      score: at(4, 4),
      box: [at(0, 1), at(1, 1), at(2, 1), at(3, 1)],
    });
  }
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
    detections,
  };
}

import { clamp } from '../../common/statistics.js';
import type { Detection } from '../../common/types/detections.js';
import { type Box, iou, isValid } from './boxes.js';

/** NMS works within a class, so one object can have a box for each class that it resembles. With NMS off it has many. */
const DUPLICATE_IOU = { otherClass: 0.8, sameClass: 0.9 };
const REDUNDANCY = { minIou: 0.2, maxScore: 0.7 };

/** A detection, with the values that the Kalman filters measure. */
export class Observation {
  readonly box: Box;
  readonly score: number;
  readonly x: number;
  readonly y: number;
  readonly logWidth: number;
  readonly logHeight: number;
  /** Its highest IoU with a box that has a higher score. */
  maxIou = 0;
  /** Above 0 for a low-score box that overlaps a better one of its class. In a crowd, most of those are duplicates. */
  redundancy = 0;

  /** `index` is the detection's position in its list. */
  constructor(
    readonly detection: Detection,
    readonly index: number,
    readonly isPublished: boolean,
  ) {
    const { box } = detection;
    this.box = box;
    this.score = clamp(detection.score, 0, 1);
    this.x = (box[0] + box[2]) / 2;
    this.y = (box[1] + box[3]) / 2;
    this.logWidth = Math.log(box[2] - box[0]);
    this.logHeight = Math.log(box[3] - box[1]);
  }
}

/** The valid detections, sorted from left to right. */
export function observationsOf(detections: Detection[], kind: 'published' | 'weak'): Observation[] {
  const observations: Observation[] = [];
  detections.forEach((detection, index) => {
    if (isValid(detection)) observations.push(new Observation(detection, index, kind === 'published'));
  });
  return observations.sort((a, b) => a.x - b.x || a.y - b.y);
}

/** The index of the first observation whose centre is at or to the right of `x`. */
export function lowerBound(observations: Observation[], x: number): number {
  let [low, high] = [0, observations.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((observations[middle] as Observation).x < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

function redundancyOf(worse: Observation, better: Observation, overlap: number): number {
  return Math.max(0, overlap - REDUNDANCY.minIou) * (Math.min(better.score, REDUNDANCY.maxScore) - worse.score);
}

/** Drops the observations that duplicate a better one in `published`, and sets `maxIou` and `redundancy` on the rest. */
export function suppressDuplicates(observations: Observation[], published: Observation[]): Observation[] {
  return observations.filter((each) => {
    for (let at = lowerBound(published, each.box[0]); at < published.length; at++) {
      const other = published[at] as Observation;
      if (other.x > each.box[2]) break;
      if ((other.score - each.score || each.index - other.index) <= 0) continue;
      const overlap = iou(other.box, each.box);
      const isSameClass = other.detection.label === each.detection.label;
      if (overlap >= (isSameClass ? DUPLICATE_IOU.sameClass : DUPLICATE_IOU.otherClass)) return false;
      each.maxIou = Math.max(each.maxIou, overlap);
      if (isSameClass) each.redundancy = Math.max(each.redundancy, redundancyOf(each, other, overlap));
    }
    return true;
  });
}

/** One detection per object, by the tracker's rule. A car detected as both `car` and `truck` keeps the better box. */
export function withoutDuplicates(detections: Detection[]): Detection[] {
  const all = observationsOf(detections, 'published');
  return suppressDuplicates(all, all).map(({ detection }) => detection);
}

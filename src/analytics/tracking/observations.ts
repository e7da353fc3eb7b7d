import type { Detection } from '../../common/types/detections.js';
import { type Box, iou, isUsable } from './boxes.js';

/** NMS works within a class, so one object can have a box for each class that it resembles. With NMS off it has many. */
const TWIN_IOU = { otherClass: 0.8, sameClass: 0.9 };
const ECHO = { aboveIou: 0.2, belowScore: 0.7 };

/** A detection, with the values that the filters follow. */
export class Observation {
  readonly box: Box;
  readonly score: number;
  readonly x: number;
  readonly y: number;
  readonly logWidth: number;
  readonly logHeight: number;
  /** Its greatest overlap with a better box. */
  crowding = 0;
  /** Above 0 for a faint box on a better one of its class. In a crowd, most of those show the same object again. */
  echo = 0;

  /** `index` is its place in the list that it came from. */
  constructor(
    readonly detection: Detection,
    readonly index: number,
    readonly isPublished: boolean,
  ) {
    const { box } = detection;
    this.box = box;
    this.score = Math.min(Math.max(detection.score, 0), 1);
    this.x = (box[0] + box[2]) / 2;
    this.y = (box[1] + box[3]) / 2;
    this.logWidth = Math.log(box[2] - box[0]);
    this.logHeight = Math.log(box[3] - box[1]);
  }
}

/** The usable boxes, from left to right. */
export function observationsOf(detections: Detection[], kind: 'published' | 'weak'): Observation[] {
  const sightings: Observation[] = [];
  detections.forEach((detection, index) => {
    if (isUsable(detection)) sightings.push(new Observation(detection, index, kind === 'published'));
  });
  return sightings.sort((a, b) => a.x - b.x || a.y - b.y);
}

/** The place of the first whose centre is at or right of `x`. */
export function firstFrom(sightings: Observation[], x: number): number {
  let [low, high] = [0, sightings.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sightings[middle] as Observation).x < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

function echoOf(faint: Observation, better: Observation, overlap: number): number {
  return Math.max(0, overlap - ECHO.aboveIou) * (Math.min(better.score, ECHO.belowScore) - faint.score);
}

/** Notes how each overlaps the better boxes of `published`, and leaves out those that only repeat one. */
export function amongBetter(sightings: Observation[], published: Observation[]): Observation[] {
  return sightings.filter((each) => {
    for (let at = firstFrom(published, each.box[0]); at < published.length; at++) {
      const other = published[at] as Observation;
      if (other.x > each.box[2]) break;
      if ((other.score - each.score || each.index - other.index) <= 0) continue;
      const overlap = iou(other.box, each.box);
      const isSameClass = other.detection.label === each.detection.label;
      if (overlap >= (isSameClass ? TWIN_IOU.sameClass : TWIN_IOU.otherClass)) return false;
      each.crowding = Math.max(each.crowding, overlap);
      if (isSameClass) each.echo = Math.max(each.echo, echoOf(each, other, overlap));
    }
    return true;
  });
}

/** One box for each object, by the tracker's rule: of a car's boxes as `car` and as `truck`, the better one. */
export function withoutDuplicates(detections: Detection[]): Detection[] {
  const all = observationsOf(detections, 'published');
  return amongBetter(all, all).map(({ detection }) => detection);
}

import type { Detection } from '../../mqtt/payloads.js';
import { type Box, iou, isUsable } from './boxes.js';

/** NMS works within a class, so one object can have a box for each class that it resembles. */
const TWIN_IOU = 0.8;

/** A detection, with the values that the filters follow. */
export class Sighting {
  readonly box: Box;
  readonly score: number;
  readonly x: number;
  readonly y: number;
  readonly logWidth: number;
  readonly logHeight: number;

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
export function sightingsOf(detections: Detection[], kind: 'published' | 'weak'): Sighting[] {
  const sightings: Sighting[] = [];
  detections.forEach((detection, index) => {
    if (isUsable(detection)) sightings.push(new Sighting(detection, index, kind === 'published'));
  });
  return sightings.sort((a, b) => a.x - b.x || a.y - b.y);
}

/** The place of the first whose centre is at or right of `x`. */
export function firstFrom(sightings: Sighting[], x: number): number {
  let [low, high] = [0, sightings.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sightings[middle] as Sighting).x < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The most that `sighting` overlaps any of `others` that outscores it and passes `counts`. */
export function overlapWithBetter(
  sighting: Sighting,
  others: Sighting[],
  counts: (other: Sighting) => boolean,
): number {
  let most = 0;
  for (let at = firstFrom(others, sighting.box[0]); at < others.length; at++) {
    const other = others[at] as Sighting;
    if (other.x > sighting.box[2]) break;
    const isBetter = (other.score - sighting.score || sighting.index - other.index) > 0;
    if (isBetter && counts(other)) most = Math.max(most, iou(other.box, sighting.box));
  }
  return most;
}

/** Leaves out those that only repeat a better box of `published` under another class. */
export function withoutTwins(sightings: Sighting[], published: Sighting[]): Sighting[] {
  return sightings.filter(
    (each) => overlapWithBetter(each, published, (other) => other.detection.label !== each.detection.label) < TWIN_IOU,
  );
}

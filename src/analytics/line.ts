import type { Size } from '../common/geometry.js';
import { crossProduct, inPixels, lengthOf, type Point, type Segment } from '../common/geometry.js';
import type { Direction } from '../common/types/detections.js';
import type { LineSettings } from '../config/settings.js';
import { anchorPoint, marginOf, passes } from './anchor-point.js';
import type { TrackState } from './tracking/tracker.js';

interface Approach {
  foot: Point;
  /** The side on which it last cleared the margin: 1 on the right, -1 on the left, 0 before it has. */
  clearOn: number;
  /** Steps between the line's ends since then: those to the right, less those to the left. */
  stepsAcross: number;
}

/** One counting line. A track crosses it by going from clear of it on one side to clear of it on the other. */
export class Line {
  private readonly approaches = new WeakMap<TrackState, Approach>();
  private readonly ends: Segment;
  private readonly across: Segment;

  constructor(
    readonly settings: LineSettings,
    private readonly size: Size,
  ) {
    this.ends = inPixels(settings.points, size) as Segment;
    const [[ax, ay], [bx, by]] = this.ends;
    this.across = [
      [ay, bx],
      [by, ax],
    ];
  }

  /** Takes each new position of a track, and gives the crossing that it completes, if any. */
  follow(track: TrackState): Direction | null {
    const foot = anchorPoint(track.box, this.size);
    const approach = this.approaches.get(track) ?? this.begin(track, track.firstBox);
    approach.stepsAcross += this.stepAcross([approach.foot, foot]);
    approach.foot = foot;

    const side = this.clearSide(track.box);
    if (side === 0) return null;
    const crossed = approach.clearOn === -side && Math.sign(approach.stepsAcross) === side;
    approach.clearOn = side;
    approach.stepsAcross = 0;
    if (!crossed || !passes(this.settings, track, this.size)) return null;
    return side > 0 ? 'in' : 'out';
  }

  /** A track that is older than the line starts where it is now. */
  startFrom(tracks: TrackState[]): this {
    for (const track of tracks) this.begin(track, track.box);
    return this;
  }

  private begin(track: TrackState, box: TrackState['box']): Approach {
    const approach = { foot: anchorPoint(box, this.size), clearOn: this.clearSide(box), stepsAcross: 0 };
    this.approaches.set(track, approach);
    return approach;
  }

  private clearSide(box: TrackState['box']): number {
    const distance = crossProduct(this.ends, anchorPoint(box, this.size)) / lengthOf(this.ends);
    return Math.abs(distance) > marginOf(this.settings.margin_pct, box, this.across, this.size)
      ? Math.sign(distance)
      : 0;
  }

  /** A point on the line belongs to its right, so that a step onto it and one off it make one crossing. */
  private stepAcross(step: Segment): number {
    const [wasRight, isRight] = step.map((point) => crossProduct(this.ends, point) >= 0);
    if (wasRight === isRight || crossProduct(step, this.ends[0]) * crossProduct(step, this.ends[1]) > 0) return 0;
    return isRight ? 1 : -1;
  }
}

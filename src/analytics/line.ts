import { crossProduct, inPixels, lengthOf, type Point, type Segment, type Size } from '../common/geometry.js';
import type { Direction } from '../common/types/detections.js';
import type { LineSettings } from '../config/settings.js';
import { anchorPoint, marginOf } from './anchor-point.js';
import { matchesFilter } from './detection-filter.js';
import type { Box } from './tracking/boxes.js';
import type { ConfirmedTrack } from './tracking/tracker.js';

interface CrossingState {
  anchor: Point;
  /** The side on which the track was last beyond the margin: 1 for right, -1 for left, and 0 for neither yet. */
  lastSide: number;
  /** Since then, the times that it passed between the line's ends to the right, minus the times to the left. */
  netCrossings: number;
}

/** A counting line. A track crosses it by going from beyond the margin on one side to beyond it on the other. */
export class Line {
  private readonly states = new WeakMap<ConfirmedTrack, CrossingState>();
  private readonly ends: Segment;
  private readonly normal: Segment;

  /** `existingTracks` are older than the line, so only their movement from now on counts. */
  constructor(
    readonly settings: LineSettings,
    private readonly size: Size,
    existingTracks: ConfirmedTrack[] = [],
  ) {
    this.ends = inPixels(settings.points, size) as Segment;
    const [[ax, ay], [bx, by]] = this.ends;
    this.normal = [
      [ay, bx],
      [by, ax],
    ];
    for (const track of existingTracks) this.addTrack(track, track.box);
  }

  /** Call it with each new position of a track. Returns the direction if the track has just completed a crossing. */
  update(track: ConfirmedTrack): Direction | null {
    const anchor = anchorPoint(track.box, this.size);
    const state = this.states.get(track) ?? this.addTrack(track, track.firstBox);
    state.netCrossings += this.crossingOf([state.anchor, anchor]);
    state.anchor = anchor;

    const side = this.sideOf(track.box);
    if (side === 0) return null;
    const crossed = state.lastSide === -side && Math.sign(state.netCrossings) === side;
    state.lastSide = side;
    state.netCrossings = 0;
    if (!crossed || !matchesFilter(this.settings, track, this.size)) return null;
    return side > 0 ? 'in' : 'out';
  }

  private addTrack(track: ConfirmedTrack, box: Box): CrossingState {
    const state = { anchor: anchorPoint(box, this.size), lastSide: this.sideOf(box), netCrossings: 0 };
    this.states.set(track, state);
    return state;
  }

  /** Returns 0 within the margin. */
  private sideOf(box: Box): number {
    const distance = crossProduct(this.ends, anchorPoint(box, this.size)) / lengthOf(this.ends);
    const margin = marginOf(this.settings.margin_pct, box, this.normal, this.size);
    return Math.abs(distance) > margin ? Math.sign(distance) : 0;
  }

  /** A point on the line counts as on its right, so that a step onto the line and a step off it make one crossing. */
  private crossingOf(step: Segment): number {
    const [wasRight, isRight] = step.map((point) => crossProduct(this.ends, point) >= 0);
    if (wasRight === isRight || crossProduct(step, this.ends[0]) * crossProduct(step, this.ends[1]) > 0) return 0;
    return isRight ? 1 : -1;
  }
}

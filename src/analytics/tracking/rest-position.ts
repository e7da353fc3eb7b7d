import { type Box, sizeAlong } from './boxes.js';

const EDGES = [0, 1, 2, 3] as const;
/** How far an edge may move and still match, as a fraction of the box's size. */
const TOLERANCE = 0.14;
const STATIONARY_AFTER_S = 2;
const MAX_AVERAGED = 30;
/** One outlier does not turn a stationary object into a moving one. */
const MOVING_AFTER = { seconds: 0.26, boxes: 2 };

/** Where an object last stood still, and for how long. */
export class RestPosition {
  readonly box: Box;
  durationS = 0;
  private averaged = 1;
  private mismatchS = 0;
  private mismatches = 0;

  constructor(box: Box) {
    this.box = [...box];
  }

  get isStationary(): boolean {
    return this.durationS >= STATIONARY_AFTER_S;
  }

  /** A `partial` match has one edge moved inwards and three unchanged, as when the object is occluded from one side. */
  match(box: Box): 'full' | 'partial' | 'none' {
    let moved = 0;
    for (const edge of EDGES) {
      const inwards = ((box[edge] - this.box[edge]) / sizeAlong(this.box, edge)) * (edge < 2 ? 1 : -1);
      if (inwards < -TOLERANCE) return 'none';
      if (inwards > TOLERANCE) moved++;
    }
    if (moved > 1) return 'none';
    return moved === 0 ? 'full' : 'partial';
  }

  /** Only the first boxes are averaged. Otherwise the position would follow an object that moves very slowly. */
  addMatch(box: Box, seconds: number): void {
    this.durationS += seconds;
    this.mismatchS = this.mismatches = 0;
    if (this.isStationary || this.averaged >= MAX_AVERAGED) return;
    this.averaged++;
    for (const edge of EDGES) this.box[edge] += (box[edge] - this.box[edge]) / this.averaged;
  }

  addMismatch(box: Box, seconds: number): void {
    this.mismatchS += seconds;
    this.mismatches++;
    if (this.isStationary && (this.mismatchS <= MOVING_AFTER.seconds || this.mismatches < MOVING_AFTER.boxes)) return;
    for (const edge of EDGES) this.box[edge] = box[edge];
    this.durationS = 0;
    this.averaged = 1;
  }
}

import { type Box, sideAt } from './boxes.js';

export type Fit = 'whole' | 'part' | 'none';

const EDGES = [0, 1, 2, 3] as const;
/** How far an edge may stray, as a share of the box. */
const TOLERANCE = 0.14;
const PARKED_AFTER_S = 2;
const MOST_AVERAGED = 30;
/** One stray box does not make a parked object a moving one. */
const LEFT_AFTER = { seconds: 0.26, boxes: 2 };

/** The place where an object last stood still, and for how long. */
export class Spot {
  readonly box: Box;
  stillS = 0;
  private averaged = 1;
  private awayS = 0;
  private awayBoxes = 0;

  constructor(box: Box) {
    this.box = [...box];
  }

  get isParked(): boolean {
    return this.stillS >= PARKED_AFTER_S;
  }

  /** `part` is what shows when something covers the object from one side: the other three edges stay. */
  fit(box: Box): Fit {
    let moved = 0;
    for (const edge of EDGES) {
      const inwards = ((box[edge] - this.box[edge]) / sideAt(this.box, edge)) * (edge < 2 ? 1 : -1);
      if (inwards < -TOLERANCE) return 'none';
      if (inwards > TOLERANCE) moved++;
    }
    if (moved > 1) return 'none';
    return moved === 0 ? 'whole' : 'part';
  }

  /** Takes a box that fits. Only the first are averaged, or the spot would follow something that creeps. */
  stay(box: Box, seconds: number): void {
    this.stillS += seconds;
    this.awayS = this.awayBoxes = 0;
    if (this.isParked || this.averaged >= MOST_AVERAGED) return;
    this.averaged++;
    for (const edge of EDGES) this.box[edge] += (box[edge] - this.box[edge]) / this.averaged;
  }

  /** Takes a box that does not fit. */
  stray(box: Box, seconds: number): void {
    this.awayS += seconds;
    this.awayBoxes++;
    if (this.isParked && (this.awayS <= LEFT_AFTER.seconds || this.awayBoxes < LEFT_AFTER.boxes)) return;
    for (const edge of EDGES) this.box[edge] = box[edge];
    this.stillS = 0;
    this.averaged = 1;
  }
}

import { type Box, sideAt } from './boxes.js';
import { Filter, type Noise } from './kalman-filter.js';
import type { Observation } from './observations.js';

const X_NOISE: Noise = { measurement: 0.098, firstSpeed: 2.7, drift: 0.37, acceleration: 0.86 };
const Y_NOISE: Noise = { measurement: 0.056, firstSpeed: 0.93, drift: 0.053, acceleration: 0.15 };
const WIDTH_NOISE: Noise = { measurement: 0.098, firstSpeed: 0.086, drift: 0.033, acceleration: 0.072 };
const HEIGHT_NOISE: Noise = { measurement: 0.05, firstSpeed: 0.071, drift: 0.046, acceleration: 0.025 };

/** A thin object moves farther than its thin side suggests, so each axis's unit has this share of the other side. */
const OTHER_SIDE_SHARE = 0.06;
/** A box is looked for within so many standard deviations, and at least within so many sizes. */
const REACH = { deviations: 4, sizes: 0.8 };
/** A detector's errors have long tails, so they are scored as by Student's t. */
const SURPRISE = { tail: 8, ofError: 4.7, ofVagueness: 0.74 };
const DOUBT_OF_LOW_SCORE = 0.93;
/** A box that narrows while its height stays is taken for one that something covers from the side. */
const CUT = { leastNarrowing: 0.11, mostSquaredError: 2.8, widthDoubt: 14, xDoubt: 1.1 };
const SMOOTHING = { share: 0.6, mostOfSide: 0.12 };

/** Where a box is expected to be, and how surely. */
export class Motion {
  readonly box: Box = [Number.NaN, Number.NaN, Number.NaN, Number.NaN];
  /** The range in which a box's centre is worth a look. */
  fromX = Number.NaN;
  toX = Number.NaN;
  private readonly x = new Filter(X_NOISE);
  private readonly y = new Filter(Y_NOISE);
  private readonly logWidth = new Filter(WIDTH_NOISE);
  private readonly logHeight = new Filter(HEIGHT_NOISE);
  private unitX = Number.NaN;
  private unitY = Number.NaN;
  private reachY = Number.NaN;
  private vagueness = Number.NaN;

  constructor(box: Box) {
    this.restart(box);
  }

  /** Forgets the speed. `speedShare` is below 1 for something that is known to stand still. */
  restart(box: Box, speedShare = 1): void {
    this.x.restart((box[0] + box[2]) / 2, speedShare);
    this.y.restart((box[1] + box[3]) / 2, speedShare);
    this.logWidth.restart(Math.log(box[2] - box[0]), speedShare);
    this.logHeight.restart(Math.log(box[3] - box[1]), speedShare);
  }

  predict(seconds: number): void {
    const { x, y, logWidth, logHeight, box } = this;
    x.predict(seconds);
    y.predict(seconds);
    logWidth.predict(seconds);
    logHeight.predict(seconds);
    this.placeBox();
    const width = box[2] - box[0];
    const height = box[3] - box[1];
    this.unitX = width + OTHER_SIDE_SHARE * (height - width);
    this.unitY = height + OTHER_SIDE_SHARE * (width - height);
    const reachX = this.unitX * reachOf(x);
    this.fromX = x.value - reachX;
    this.toX = x.value + reachX;
    this.reachY = this.unitY * reachOf(y);
    this.vagueness = Math.log(x.vagueness * y.vagueness * logWidth.vagueness * logHeight.vagueness) / 2;
  }

  /** A negative log-likelihood, which is infinite out of reach. */
  surpriseAt(sighting: Observation): number {
    const { x, y, logWidth, logHeight } = this;
    const isInReach =
      Math.abs(sighting.y - y.value) <= this.reachY && sighting.x >= this.fromX && sighting.x <= this.toX;
    if (!isInReach) return Number.POSITIVE_INFINITY;
    const isCut = this.isCut(sighting);
    const ofWidth = squaredError(sighting.logWidth - logWidth.value, logWidth);
    const error =
      squaredError(this.errorInX(sighting, isCut) / this.unitX, x) +
      squaredError((sighting.y - y.value) / this.unitY, y) +
      (isCut ? Math.min(ofWidth, CUT.mostSquaredError) : ofWidth) +
      squaredError(sighting.logHeight - logHeight.value, logHeight);
    return SURPRISE.ofError * Math.log(1 + error / SURPRISE.tail) + SURPRISE.ofVagueness * this.vagueness;
  }

  correct(sighting: Observation): void {
    const doubt = 1 + DOUBT_OF_LOW_SCORE * (1 - sighting.score);
    const isCut = this.isCut(sighting);
    this.x.correct(this.errorInX(sighting, isCut), isCut ? doubt * CUT.xDoubt : doubt);
    this.y.correct(sighting.y - this.y.value, doubt);
    this.logWidth.correct(sighting.logWidth - this.logWidth.value, isCut ? doubt * CUT.widthDoubt : doubt);
    this.logHeight.correct(sighting.logHeight - this.logHeight.value, doubt);
  }

  /** The measured box, drawn only a little towards the filters': they are stiff, so as to carry it through gaps. */
  smooth(measured: Box): Box {
    this.placeBox();
    const edgeAt = (edge: 0 | 1 | 2 | 3): number => {
      const most = SMOOTHING.mostOfSide * sideAt(measured, edge);
      return measured[edge] + Math.max(-most, Math.min(most, SMOOTHING.share * (this.box[edge] - measured[edge])));
    };
    return [edgeAt(0), edgeAt(1), edgeAt(2), edgeAt(3)];
  }

  private placeBox(): void {
    const halfWidth = Math.exp(this.logWidth.value) / 2;
    const halfHeight = Math.exp(this.logHeight.value) / 2;
    this.box[0] = this.x.value - halfWidth;
    this.box[1] = this.y.value - halfHeight;
    this.box[2] = this.x.value + halfWidth;
    this.box[3] = this.y.value + halfHeight;
  }

  private isCut({ logWidth, logHeight }: Observation): boolean {
    return this.logWidth.value - logWidth > CUT.leastNarrowing + Math.abs(this.logHeight.value - logHeight);
  }

  /** The centre of a cut box is off, and would slow the track just before it is hidden. Its nearer edge is not. */
  private errorInX({ x, box }: Observation, isCut: boolean): number {
    const error = x - this.x.value;
    if (!isCut) return error;
    const slack = (sideAt(this.box, 0) - sideAt(box, 0)) / 2;
    return Math.abs(error) > slack / 2 ? error - Math.sign(error) * slack : error;
  }
}

function reachOf({ spread }: Filter): number {
  return Math.max(REACH.sizes, REACH.deviations * Math.sqrt(spread));
}

function squaredError(error: number, { spread }: Filter): number {
  return (error * error) / spread;
}

import { clamp } from '../../common/statistics.js';
import { type Box, sizeAlong } from './boxes.js';
import { KalmanFilter, type Noise } from './kalman-filter.js';
import type { Observation } from './observations.js';

const X_NOISE: Noise = { measurement: 0.098, initialVelocity: 2.7, drift: 0.37, acceleration: 0.86 };
const Y_NOISE: Noise = { measurement: 0.056, initialVelocity: 0.93, drift: 0.053, acceleration: 0.15 };
const WIDTH_NOISE: Noise = { measurement: 0.098, initialVelocity: 0.086, drift: 0.033, acceleration: 0.072 };
const HEIGHT_NOISE: Noise = { measurement: 0.05, initialVelocity: 0.071, drift: 0.046, acceleration: 0.025 };

/** A thin object moves farther than its thin side suggests, so each axis's scale includes some of the other side. */
const OTHER_SIDE_WEIGHT = 0.06;
/** The gate's half-width is this many standard deviations, and at least this many box sizes. */
const GATE = { deviations: 4, minSizes: 0.8 };
/** A detector's errors have heavy tails, so the likelihood has the shape of Student's t. */
const LIKELIHOOD = { degreesOfFreedom: 8, distanceWeight: 4.7, uncertaintyWeight: 0.74 };
const LOW_SCORE_NOISE = 0.93;
/** A box that narrows while its height stays the same is treated as occluded from the side. */
const OCCLUSION = { minNarrowing: 0.11, maxWidthDistance: 2.8, widthNoiseScale: 14, xNoiseScale: 1.1 };
const SMOOTHING = { weight: 0.6, maxFractionOfSize: 0.12 };

/** Predicts a box, with one Kalman filter each for its centre's x and y and the logarithms of its width and height. */
export class MotionModel {
  readonly box: Box = [Number.NaN, Number.NaN, Number.NaN, Number.NaN];
  /** The gate: only an observation whose centre is inside it can match. */
  gateLeft = Number.NaN;
  gateRight = Number.NaN;
  private gateHalfHeight = Number.NaN;
  private readonly x = new KalmanFilter(X_NOISE);
  private readonly y = new KalmanFilter(Y_NOISE);
  private readonly logWidth = new KalmanFilter(WIDTH_NOISE);
  private readonly logHeight = new KalmanFilter(HEIGHT_NOISE);
  private scaleX = Number.NaN;
  private scaleY = Number.NaN;
  private logUncertainty = Number.NaN;

  constructor(box: Box) {
    this.reset(box);
  }

  /** Sets the velocity to zero. `velocityNoiseScale` is below 1 for an object that is known to be stationary. */
  reset(box: Box, velocityNoiseScale = 1): void {
    this.x.reset((box[0] + box[2]) / 2, velocityNoiseScale);
    this.y.reset((box[1] + box[3]) / 2, velocityNoiseScale);
    this.logWidth.reset(Math.log(box[2] - box[0]), velocityNoiseScale);
    this.logHeight.reset(Math.log(box[3] - box[1]), velocityNoiseScale);
  }

  predict(seconds: number): void {
    const { x, y, logWidth, logHeight, box } = this;
    x.predict(seconds);
    y.predict(seconds);
    logWidth.predict(seconds);
    logHeight.predict(seconds);
    this.updateBox();
    const width = box[2] - box[0];
    const height = box[3] - box[1];
    this.scaleX = width + OTHER_SIDE_WEIGHT * (height - width);
    this.scaleY = height + OTHER_SIDE_WEIGHT * (width - height);
    const gateHalfWidth = this.scaleX * gateRadius(x);
    this.gateLeft = x.value - gateHalfWidth;
    this.gateRight = x.value + gateHalfWidth;
    this.gateHalfHeight = this.scaleY * gateRadius(y);
    this.logUncertainty = Math.log(x.uncertainty * y.uncertainty * logWidth.uncertainty * logHeight.uncertainty) / 2;
  }

  /** The negative log-likelihood of an observation. It is infinite outside the gate. */
  cost(observation: Observation): number {
    const { x, y, logWidth, logHeight } = this;
    if (!this.isInGate(observation)) return Number.POSITIVE_INFINITY;
    const isOccluded = this.isOccluded(observation);
    const widthDistance = squaredMahalanobis(observation.logWidth - logWidth.value, logWidth);
    const distance =
      squaredMahalanobis(this.innovationInX(observation, isOccluded) / this.scaleX, x) +
      squaredMahalanobis((observation.y - y.value) / this.scaleY, y) +
      (isOccluded ? Math.min(widthDistance, OCCLUSION.maxWidthDistance) : widthDistance) +
      squaredMahalanobis(observation.logHeight - logHeight.value, logHeight);
    const { degreesOfFreedom, distanceWeight, uncertaintyWeight } = LIKELIHOOD;
    return distanceWeight * Math.log(1 + distance / degreesOfFreedom) + uncertaintyWeight * this.logUncertainty;
  }

  update(observation: Observation): void {
    const { x, y, logWidth, logHeight } = this;
    const noise = 1 + LOW_SCORE_NOISE * (1 - observation.score);
    const isOccluded = this.isOccluded(observation);
    x.update(this.innovationInX(observation, isOccluded), isOccluded ? noise * OCCLUSION.xNoiseScale : noise);
    y.update(observation.y - y.value, noise);
    logWidth.update(observation.logWidth - logWidth.value, isOccluded ? noise * OCCLUSION.widthNoiseScale : noise);
    logHeight.update(observation.logHeight - logHeight.value, noise);
  }

  /** Moves the measured box only a little towards the estimate, since the filters are tuned to bridge gaps and lag. */
  smooth(measured: Box): Box {
    this.updateBox();
    const edgeAt = (edge: 0 | 1 | 2 | 3): number => {
      const limit = SMOOTHING.maxFractionOfSize * sizeAlong(measured, edge);
      return measured[edge] + clamp(SMOOTHING.weight * (this.box[edge] - measured[edge]), -limit, limit);
    };
    return [edgeAt(0), edgeAt(1), edgeAt(2), edgeAt(3)];
  }

  private updateBox(): void {
    const halfWidth = Math.exp(this.logWidth.value) / 2;
    const halfHeight = Math.exp(this.logHeight.value) / 2;
    this.box[0] = this.x.value - halfWidth;
    this.box[1] = this.y.value - halfHeight;
    this.box[2] = this.x.value + halfWidth;
    this.box[3] = this.y.value + halfHeight;
  }

  private isInGate({ x, y }: Observation): boolean {
    return Math.abs(y - this.y.value) <= this.gateHalfHeight && x >= this.gateLeft && x <= this.gateRight;
  }

  private isOccluded({ logWidth, logHeight }: Observation): boolean {
    return this.logWidth.value - logWidth > OCCLUSION.minNarrowing + Math.abs(this.logHeight.value - logHeight);
  }

  /** An occluded box's centre is biased, and would slow the track just before it is hidden, so its visible edge is used. */
  private innovationInX({ x, box }: Observation, isOccluded: boolean): number {
    const innovation = x - this.x.value;
    if (!isOccluded) return innovation;
    const bias = (sizeAlong(this.box, 0) - sizeAlong(box, 0)) / 2;
    return Math.abs(innovation) > bias / 2 ? innovation - Math.sign(innovation) * bias : innovation;
  }
}

function gateRadius({ innovationVariance }: KalmanFilter): number {
  return Math.max(GATE.minSizes, GATE.deviations * Math.sqrt(innovationVariance));
}

function squaredMahalanobis(innovation: number, { innovationVariance }: KalmanFilter): number {
  return (innovation * innovation) / innovationVariance;
}

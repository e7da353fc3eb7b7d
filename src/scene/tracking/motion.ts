import type { Detection } from '../../mqtt/payloads.js';

export type Box = Detection['box'];

/** Standard deviations, in sizes of the object and seconds. */
export interface Noise {
  measurement: number;
  /** Of the speed of something that has been seen once. */
  firstSpeed: number;
  /** What a second adds to the position and to the speed. */
  drift: number;
  acceleration: number;
}

const CENTRE: Noise = { measurement: 0.08, firstSpeed: 2, drift: 0.2, acceleration: 0.6 };
const SIZE: Noise = { measurement: 0.1, firstSpeed: 0.2, drift: 0.2, acceleration: 0.1 };

/** A constant-velocity Kalman filter for two values that are equally uncertain, and so share one covariance. */
class PairFilter {
  speedX = 0;
  speedY = 0;
  variance: number;
  private covariance = 0;
  private speedVariance: number;

  constructor(
    public x: number,
    public y: number,
    private readonly noise: Noise,
  ) {
    this.variance = noise.measurement ** 2;
    this.speedVariance = noise.firstSpeed ** 2;
  }

  predict(seconds: number): void {
    const added = this.noise.acceleration ** 2 * seconds;
    this.x += this.speedX * seconds;
    this.y += this.speedY * seconds;
    this.variance +=
      seconds * (2 * this.covariance + seconds * (this.speedVariance + added / 3) + this.noise.drift ** 2);
    this.covariance += seconds * (this.speedVariance + added / 2);
    this.speedVariance += added;
  }

  correct(x: number, y: number): void {
    const total = this.variance + this.noise.measurement ** 2;
    const gain = this.variance / total;
    const speedGain = this.covariance / total;
    this.speedX += speedGain * (x - this.x);
    this.speedY += speedGain * (y - this.y);
    this.x += gain * (x - this.x);
    this.y += gain * (y - this.y);
    this.speedVariance -= speedGain * this.covariance;
    this.covariance *= 1 - gain;
    this.variance *= 1 - gain;
  }
}

/** Where a box is expected to be. */
export class Motion {
  readonly box: Box;
  private readonly centre: PairFilter;
  private readonly size: PairFilter;

  constructor([left, top, right, bottom]: Box) {
    this.box = [left, top, right, bottom];
    this.centre = new PairFilter((left + right) / 2, (top + bottom) / 2, CENTRE);
    this.size = new PairFilter(Math.log(right - left), Math.log(bottom - top), SIZE);
  }

  predict(seconds: number): void {
    this.centre.predict(seconds);
    this.size.predict(seconds);
    const halfWidth = Math.exp(this.size.x) / 2;
    const halfHeight = Math.exp(this.size.y) / 2;
    this.box[0] = this.centre.x - halfWidth;
    this.box[1] = this.centre.y - halfHeight;
    this.box[2] = this.centre.x + halfWidth;
    this.box[3] = this.centre.y + halfHeight;
  }

  correct([left, top, right, bottom]: Box): void {
    this.centre.correct((left + right) / 2, (top + bottom) / 2);
    this.size.correct(Math.log(right - left), Math.log(bottom - top));
  }
}

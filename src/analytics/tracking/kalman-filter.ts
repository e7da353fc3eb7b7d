/** Standard deviations, in sizes of the object and seconds. */
export interface Noise {
  measurement: number;
  /** Of the speed of something that has been seen once. */
  firstSpeed: number;
  /** What a second adds to the value and to its speed. */
  drift: number;
  acceleration: number;
}

/** A constant-velocity Kalman filter for one value, which steps by time and not by frames. */
export class Filter {
  value = Number.NaN;
  private speed = Number.NaN;
  private variance = Number.NaN;
  private covariance = Number.NaN;
  private speedVariance = Number.NaN;
  private readonly jitter: number;

  constructor(private readonly noise: Noise) {
    this.jitter = noise.measurement * noise.measurement;
  }

  /** The variance of the next measurement. */
  get spread(): number {
    return this.variance + this.jitter;
  }

  /** How many times wider that is than for a value which is known exactly. */
  get vagueness(): number {
    return this.spread / this.jitter;
  }

  restart(value: number, speedShare: number): void {
    const speedNoise = speedShare * this.noise.firstSpeed;
    this.value = value;
    this.speed = 0;
    this.variance = this.jitter;
    this.covariance = 0;
    this.speedVariance = speedNoise * speedNoise;
  }

  predict(seconds: number): void {
    const { drift, acceleration } = this.noise;
    const added = acceleration * acceleration * seconds;
    this.value += this.speed * seconds;
    this.variance += seconds * (2 * this.covariance + seconds * (this.speedVariance + added / 3) + drift * drift);
    this.covariance += seconds * (this.speedVariance + added / 2);
    this.speedVariance += added;
  }

  /** `doubt` multiplies the variance of this measurement. */
  correct(error: number, doubt: number): void {
    const total = this.variance + doubt * this.jitter;
    const gain = this.variance / total;
    const speedGain = this.covariance / total;
    this.speed += speedGain * error;
    this.value += gain * error;
    this.speedVariance -= speedGain * this.covariance;
    this.covariance *= 1 - gain;
    this.variance *= 1 - gain;
  }
}

/** Standard deviations. Lengths are relative to the object's size, and times are in seconds. */
export interface Noise {
  measurement: number;
  initialVelocity: number;
  /** The process noise that one second adds to the value, and to its velocity. */
  drift: number;
  acceleration: number;
}

/** A constant-velocity Kalman filter for one value. It steps by elapsed time, not by frames. */
export class KalmanFilter {
  value = Number.NaN;
  private velocity = Number.NaN;
  private variance = Number.NaN;
  private covariance = Number.NaN;
  private velocityVariance = Number.NaN;
  private readonly measurementVariance: number;

  constructor(private readonly noise: Noise) {
    this.measurementVariance = noise.measurement * noise.measurement;
  }

  get innovationVariance(): number {
    return this.variance + this.measurementVariance;
  }

  /** The innovation variance, relative to that of a value which is known exactly. */
  get uncertainty(): number {
    return this.innovationVariance / this.measurementVariance;
  }

  reset(value: number, velocityNoiseScale: number): void {
    const velocityNoise = velocityNoiseScale * this.noise.initialVelocity;
    this.value = value;
    this.velocity = 0;
    this.variance = this.measurementVariance;
    this.covariance = 0;
    this.velocityVariance = velocityNoise * velocityNoise;
  }

  predict(seconds: number): void {
    const { drift, acceleration } = this.noise;
    const added = acceleration * acceleration * seconds;
    this.value += this.velocity * seconds;
    this.variance += seconds * (2 * this.covariance + seconds * (this.velocityVariance + added / 3) + drift * drift);
    this.covariance += seconds * (this.velocityVariance + added / 2);
    this.velocityVariance += added;
  }

  /** `innovation` is the measurement minus the prediction. `noiseScale` multiplies this measurement's variance. */
  update(innovation: number, noiseScale: number): void {
    const total = this.variance + noiseScale * this.measurementVariance;
    const gain = this.variance / total;
    const velocityGain = this.covariance / total;
    this.velocity += velocityGain * innovation;
    this.value += gain * innovation;
    this.velocityVariance -= velocityGain * this.covariance;
    this.covariance *= 1 - gain;
    this.variance *= 1 - gain;
  }
}

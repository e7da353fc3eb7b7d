import { type ConnectError, mayBeTakeover } from './errors.js';

/** Another device with our id reconnects within the longest reconnect delay, which is shorter than this. */
export const STABLE_CONNECTION_MS = 15_000;
const MIN_TAKEOVERS = 3;

/**
 * A broker ends a connection when another arrives with the same client id, and MQTT 3.1.1 does not say why. So two
 * devices with one id look like a broker that accepts every connection, and soon closes it.
 */
export class TakeoverDetector {
  private inARow = 0;
  private openedMs: number | null = null;

  opened(nowMs: number): void {
    this.openedMs = nowMs;
  }

  /** An attempt failed, or a connection ended. */
  closed(error: ConnectError | null, nowMs: number): void {
    const wasBrief = this.openedMs !== null && nowMs - this.openedMs < STABLE_CONNECTION_MS;
    this.inARow = wasBrief && mayBeTakeover(error) ? this.inARow + 1 : 0;
    this.openedMs = null;
  }

  suspected(nowMs: number): number | null {
    const isStable = this.openedMs !== null && nowMs - this.openedMs >= STABLE_CONNECTION_MS;
    return this.inARow >= MIN_TAKEOVERS && !isStable ? this.inARow : null;
  }
}

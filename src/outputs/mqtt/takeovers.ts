import { type ConnectError, mayBeTakeover } from './errors.js';

/** A rival returns within the longest reconnect delay, so a connection that outlasts this has none. */
export const UNCONTESTED_MS = 15_000;
const TAKEOVERS_TO_SUSPECT = 3;

export interface DuplicateSuspicion {
  /** On the monotonic clock. */
  sinceMs: number;
  /** Connections that the broker ended, in a row. */
  takeovers: number;
}

/**
 * A broker ends a connection when another arrives with the same client id, and MQTT 3.1.1 gives no reason. So two
 * devices with one id show as a broker that accepts every attempt, and soon hangs up on each.
 */
export class Takeovers {
  private streak: DuplicateSuspicion | null = null;
  private openedMs: number | null = null;

  opened(nowMs: number): void {
    this.openedMs = nowMs;
  }

  /** An attempt failed, or a connection ended. */
  closed(error: ConnectError | null, nowMs: number): void {
    const contested = this.openedMs !== null && nowMs - this.openedMs < UNCONTESTED_MS && mayBeTakeover(error);
    const { sinceMs, takeovers } = this.streak ?? { sinceMs: nowMs, takeovers: 0 };
    this.streak = contested ? { sinceMs, takeovers: takeovers + 1 } : null;
    this.openedMs = null;
  }

  suspicion(nowMs: number): DuplicateSuspicion | null {
    const settled = this.openedMs !== null && nowMs - this.openedMs >= UNCONTESTED_MS;
    return this.streak && this.streak.takeovers >= TAKEOVERS_TO_SUSPECT && !settled ? this.streak : null;
  }
}

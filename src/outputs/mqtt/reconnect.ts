import { Backoff } from '../../common/backoff.js';
import type { Log } from '../../common/log/log.js';

const MIN_DELAY_MS = 250;
/** With the handshake, a device reconnects within 10 s of the broker's return. */
const MAX_DELAY_MS = 8000;
const BRIEF_CONNECTION_MS = 30_000;
const MIN_FLAPPING_CONNECTIONS = 3;
const MAX_REMEMBERED_REASONS = 16;

/** Decides how long to wait before reconnecting, and logs each error only once per outage. */
export class ReconnectPolicy {
  private readonly backoff = new Backoff(MIN_DELAY_MS, MAX_DELAY_MS);
  private readonly reported = new Set<string>();
  private briefConnections = 0;

  constructor(
    private readonly url: string,
    private readonly log: Log,
    private readonly random: () => number = Math.random,
  ) {}

  connected(fellBack = false): void {
    this.reported.clear();
    const version = fellBack ? ' with MQTT 3.1.1, as it lacks MQTT 5' : '';
    this.log[this.flapping ? 'debug' : 'info'](`connected to the MQTT broker at ${this.url}${version}`);
  }

  /** An attempt failed. Returns the delay before the next. */
  failed(reason: string): number {
    this.briefConnections = 0;
    if (!this.reported.has(reason) && this.reported.size < MAX_REMEMBERED_REASONS) {
      this.reported.add(reason);
      this.log.warn(`cannot connect to the MQTT broker at ${this.url}: ${reason} (retrying in the background)`);
    }
    return this.nextDelayMs();
  }

  /** A connection ended after `lastedMs`. Returns the delay before the next attempt. */
  lost(lastedMs: number, reason: string): number {
    this.briefConnections = lastedMs < BRIEF_CONNECTION_MS ? this.briefConnections + 1 : 0;
    if (!this.flapping) {
      this.backoff.reset();
      this.log.warn(`lost the connection to the MQTT broker at ${this.url} (${reason}); reconnecting`);
    } else if (this.briefConnections === MIN_FLAPPING_CONNECTIONS) {
      this.log.warn(
        `the MQTT broker at ${this.url} keeps accepting and then dropping this device (${reason}); ` +
          "check that no other device has the same device_id, and the broker's access list and size limit",
      );
    }
    return this.nextDelayMs();
  }

  private get flapping(): boolean {
    return this.briefConnections >= MIN_FLAPPING_CONNECTIONS;
  }

  // The jitter keeps a fleet from reconnecting all at once to a broker that has just restarted.
  private nextDelayMs(): number {
    return this.backoff.nextDelayMs() * (0.5 + this.random() / 2);
  }
}

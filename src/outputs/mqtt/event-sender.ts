import { EVENTS_TOPIC } from '../../common/bus.js';
import { monotonicMs } from '../../common/time.js';
import { TokenBucket } from '../../common/token-bucket.js';
import type { Outbox, WaitingEvent } from '../../store/outbox.js';
import type { MqttConnection } from './connection.js';
import { RETRY_REFUSED_MS, type Refusal } from './errors.js';

/** Half of the connection's window, so that states and replies always find room. */
export const EVENT_WINDOW = 16;
export const MAX_EVENTS_PER_S = 500;
const PACE_PAUSE_MS = 20;

/** Sends the outbox in order, a small window at a time, and at a pace that leaves the link to live data. */
export class EventSender {
  private readonly inFlight = new Set<WaitingEvent>();
  private readonly pace = new TokenBucket(MAX_EVENTS_PER_S);
  private pause: NodeJS.Timeout | null = null;
  /** Why the broker refuses events, until it takes one. */
  refusal: Refusal | null = null;

  constructor(
    private readonly connection: MqttConnection,
    private readonly outbox: Outbox,
  ) {}

  start(): void {
    const send = (): void => this.send();
    this.connection.on('connect', send).on('room', send);
    this.outbox.on('ready', send);
    send();
  }

  private send(): void {
    const { connection, outbox, inFlight } = this;
    // A stop waits for what is in flight, and the rest is safe where it is.
    if (this.pause || !connection.connected || connection.stopping) return;
    // Only the oldest is tried after a refusal, so that none overtakes it.
    for (const event of outbox.oldest(this.refusal ? 1 : EVENT_WINDOW)) {
      if (inFlight.has(event)) continue;
      if (inFlight.size >= EVENT_WINDOW) return;
      if (!this.pace.take(monotonicMs())) {
        this.pauseFor(PACE_PAUSE_MS);
        return;
      }
      const settled = (delivered: boolean, refusal: Refusal | null): void => this.settle(event, delivered, refusal);
      if (!connection.sendAcknowledged({ topic: EVENTS_TOPIC, payload: event.payload, retain: false, settled })) return;
      inFlight.add(event);
    }
  }

  private settle(event: WaitingEvent, delivered: boolean, refusal: Refusal | null): void {
    this.inFlight.delete(event);
    // An event that no try can deliver would hold up all those behind it.
    if (refusal?.final) this.outbox.countDropped();
    if (delivered || refusal?.final) this.outbox.finish(event);
    else if (refusal) this.pauseFor(RETRY_REFUSED_MS);
    this.refusal = refusal?.final ? null : refusal;
  }

  private pauseFor(durationMs: number): void {
    clearTimeout(this.pause ?? undefined);
    this.pause = setTimeout(() => {
      this.pause = null;
      this.send();
    }, durationMs).unref();
  }
}

import { EVENTS_TOPIC } from '../../common/bus.js';
import { monotonicMs } from '../../common/time.js';
import { TokenBucket } from '../../common/token-bucket.js';
import type { Outbox, WaitingEvent } from '../../store/outbox.js';
import type { MqttConnection } from './connection.js';
import { RESEND_REFUSED_MESSAGE_MS, type Refusal } from './errors.js';

/** Half of the in-flight limit, so that events cannot block states and replies. */
export const EVENT_WINDOW = 16;
export const MAX_EVENTS_PER_S = 500;
const RATE_LIMIT_PAUSE_MS = 20;

/** Publishes the outbox's events in order. The window and the rate limit leave bandwidth for live data. */
export class EventSender {
  private readonly inFlight = new Set<WaitingEvent>();
  private readonly rateLimit = new TokenBucket(MAX_EVENTS_PER_S);
  private pause: NodeJS.Timeout | null = null;
  /** Why the broker refused the last event. Null once it accepts one. */
  refusal: Refusal | null = null;

  constructor(
    private readonly connection: MqttConnection,
    private readonly outbox: Outbox,
  ) {}

  start(): void {
    const send = (): void => this.send();
    this.connection.on('connect', send).on('drain', send);
    this.outbox.on('ready', send);
    send();
  }

  private send(): void {
    const { connection, outbox, inFlight } = this;
    // A stop waits for the events in flight. The others stay in the outbox.
    if (this.pause || !connection.connected || connection.stopping) return;
    // Only the oldest is tried after a refusal, so that none overtakes it.
    for (const event of outbox.oldest(this.refusal ? 1 : EVENT_WINDOW)) {
      if (inFlight.has(event)) continue;
      if (inFlight.size >= EVENT_WINDOW) return;
      if (!this.rateLimit.take(monotonicMs())) {
        this.pauseFor(RATE_LIMIT_PAUSE_MS);
        return;
      }
      const onSettled = (delivered: boolean, refusal: Refusal | null): void => this.settle(event, delivered, refusal);
      if (!connection.sendAcknowledged({ topic: EVENTS_TOPIC, payload: event.payload, retain: false, onSettled }))
        return;
      inFlight.add(event);
    }
  }

  private settle(event: WaitingEvent, delivered: boolean, refusal: Refusal | null): void {
    this.inFlight.delete(event);
    // An event that can never be delivered would block all later ones.
    if (refusal?.permanent) this.outbox.countDropped();
    if (delivered || refusal?.permanent) this.outbox.finish(event);
    else if (refusal) this.pauseFor(RESEND_REFUSED_MESSAGE_MS);
    this.refusal = refusal?.permanent ? null : refusal;
  }

  private pauseFor(durationMs: number): void {
    clearTimeout(this.pause ?? undefined);
    this.pause = setTimeout(() => {
      this.pause = null;
      this.send();
    }, durationMs).unref();
  }
}

import type { MqttConnection } from './connection.js';
import { RESEND_REFUSED_MESSAGE_MS, type Refusal } from './errors.js';

type Sender = Pick<MqttConnection, 'sendAcknowledged'>;

/** Keeps the latest payload of each retained topic. A newer payload replaces the old one, even if that is unsent. */
export class RetainedTopics {
  /** Payloads that were replaced before they had ever been sent, or that are too large for the broker. */
  dropped = 0;
  private readonly latest = new Map<string, { payload: string; everSent: boolean }>();
  private readonly pending = new Set<string>();
  private readonly refused = new Set<string>();

  constructor(private readonly sender: Sender) {}

  set(topic: string, payload: string): void {
    if (this.latest.get(topic)?.everSent === false) this.dropped++;
    this.latest.set(topic, { payload, everSent: false });
    this.pending.add(topic);
    this.flush();
  }

  /** Removes the topic from the broker, now or after the next reconnect. */
  clear(topic: string): void {
    this.latest.set(topic, { payload: '', everSent: true });
    this.pending.add(topic);
    this.flush();
  }

  /** Discards all payloads here. Those on the broker stay. */
  forget(): void {
    this.latest.clear();
    this.pending.clear();
  }

  has(topic: string): boolean {
    return this.latest.has(topic);
  }

  get size(): number {
    return this.latest.size;
  }

  /** Call this at each connect, because the broker may have lost them in a restart. */
  resendAll(): void {
    for (const topic of this.latest.keys()) this.pending.add(topic);
    this.flush();
  }

  flush(): void {
    for (const topic of this.pending) {
      const entry = this.latest.get(topic);
      if (!entry) continue;
      const onSettled = (delivered: boolean, refusal: Refusal | null): void => {
        if (refusal?.permanent) this.dropped++;
        else if (refusal) this.retryLater(topic);
        if (delivered && entry.payload === '' && this.latest.get(topic) === entry) this.latest.delete(topic);
      };
      // A broker may limit the rate of each topic, so the next topic is still tried.
      if (!this.sender.sendAcknowledged({ topic, payload: entry.payload, retain: true, onSettled })) continue;
      entry.everSent = true;
      this.pending.delete(topic);
    }
  }

  /** Without a retry, the broker would keep the old state until the next change. */
  private retryLater(topic: string): void {
    const retry = (): void => {
      for (const each of this.refused) if (this.latest.has(each)) this.pending.add(each);
      this.refused.clear();
      this.flush();
    };
    if (this.refused.size === 0) setTimeout(retry, RESEND_REFUSED_MESSAGE_MS).unref();
    this.refused.add(topic);
  }
}

import type { MqttConnection } from './connection.js';
import { RETRY_REFUSED_MS, type Refusal } from './errors.js';

type Sender = Pick<MqttConnection, 'sendAcknowledged'>;

/** The latest payload of each retained topic. One is held per topic: a newer one replaces it, sent or not. */
export class RetainedTopics {
  /** Payloads that were replaced before they had ever been sent, or that are too large for the broker. */
  dropped = 0;
  private readonly latest = new Map<string, { payload: string; everSent: boolean }>();
  private readonly due = new Set<string>();
  private readonly refused = new Set<string>();

  constructor(private readonly sender: Sender) {}

  set(topic: string, payload: string): void {
    if (this.latest.get(topic)?.everSent === false) this.dropped++;
    this.latest.set(topic, { payload, everSent: false });
    this.due.add(topic);
    this.flush();
  }

  /** Removes the topic from the broker, now or when it is back. */
  clear(topic: string): void {
    this.latest.set(topic, { payload: '', everSent: true });
    this.due.add(topic);
    this.flush();
  }

  /** Sends nothing more of what it holds. The broker keeps what it has. */
  forget(): void {
    this.latest.clear();
    this.due.clear();
  }

  has(topic: string): boolean {
    return this.latest.has(topic);
  }

  get size(): number {
    return this.latest.size;
  }

  /** For a new connection: the broker may have lost them in a restart. */
  resendAll(): void {
    for (const topic of this.latest.keys()) this.due.add(topic);
    this.flush();
  }

  flush(): void {
    for (const topic of this.due) {
      const entry = this.latest.get(topic);
      if (!entry) continue;
      const settled = (delivered: boolean, refusal: Refusal | null): void => {
        if (refusal?.final) this.dropped++;
        else if (refusal) this.retryLater(topic);
        if (delivered && entry.payload === '' && this.latest.get(topic) === entry) this.latest.delete(topic);
      };
      // A broker may limit the rate of each topic, so the next one may still go.
      if (!this.sender.sendAcknowledged({ topic, payload: entry.payload, retain: true, settled })) continue;
      entry.everSent = true;
      this.due.delete(topic);
    }
  }

  /** Otherwise the broker would go on showing the state before, until the next change. */
  private retryLater(topic: string): void {
    const retry = (): void => {
      for (const each of this.refused) if (this.latest.has(each)) this.due.add(each);
      this.refused.clear();
      this.flush();
    };
    if (this.refused.size === 0) setTimeout(retry, RETRY_REFUSED_MS).unref();
    this.refused.add(topic);
  }
}

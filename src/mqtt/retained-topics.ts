import type { MqttConnection } from './connection.js';
import type { Refusal } from './faults.js';

type Sender = Pick<MqttConnection, 'sendAcknowledged'>;

/** The latest payload of each retained topic. One is held per topic: a newer one replaces it, sent or not. */
export class RetainedTopics {
  /** Payloads that were replaced before they had ever been sent, or that the broker refused. */
  dropped = 0;
  private readonly latest = new Map<string, { payload: string; everSent: boolean }>();
  private readonly due = new Set<string>();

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
        if (refusal) this.dropped++;
        if (delivered && entry.payload === '' && this.latest.get(topic) === entry) this.latest.delete(topic);
      };
      if (!this.sender.sendAcknowledged({ topic, payload: entry.payload, retain: true, settled })) return;
      entry.everSent = true;
      this.due.delete(topic);
    }
  }
}

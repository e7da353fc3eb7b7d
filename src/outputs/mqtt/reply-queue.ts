import type { MqttConnection } from './connection.js';
import type { AcknowledgedMessage } from './session.js';

export const MAX_WAITING_REPLIES = 256;

type Sender = Pick<MqttConnection, 'connected' | 'sendAcknowledged'>;

/**
 * Replies that wait for room among the unacknowledged messages. When it is full the oldest goes. None outlives the
 * connection, since whoever asked will have given up by the next.
 */
export class ReplyQueue {
  dropped = 0;
  private readonly waiting: AcknowledgedMessage[] = [];

  constructor(private readonly sender: Sender) {}

  add(topic: string, payload: string): void {
    const settled = (delivered: boolean): void => {
      if (!delivered) this.dropped++;
    };
    this.waiting.push({ topic, payload, retain: false, settled });
    this.flush();
    if (this.waiting.length > MAX_WAITING_REPLIES) {
      this.waiting.shift();
      this.dropped++;
    }
  }

  /** Sends what there is room for, or drops everything if the broker is away. */
  flush(): void {
    if (!this.sender.connected) this.dropped += this.waiting.splice(0).length;
    while (this.waiting[0] && this.sender.sendAcknowledged(this.waiting[0])) this.waiting.shift();
  }
}

import type { MqttConnection } from './connection.js';
import type { AcknowledgedMessage } from './session.js';

export const MAX_WAITING_REPLIES = 256;

type Sender = Pick<MqttConnection, 'connected' | 'sendAcknowledged'>;

/**
 * Holds replies while too many messages are in flight. When it is full, the oldest is dropped. All are dropped at a
 * disconnect, because the requester will have given up by the time of the reconnect.
 */
export class ReplyQueue {
  dropped = 0;
  private readonly waiting: AcknowledgedMessage[] = [];

  constructor(private readonly sender: Sender) {}

  add(topic: string, payload: string): void {
    const onSettled = (delivered: boolean): void => {
      if (!delivered) this.dropped++;
    };
    this.waiting.push({ topic, payload, retain: false, onSettled });
    this.flush();
    if (this.waiting.length > MAX_WAITING_REPLIES) {
      this.waiting.shift();
      this.dropped++;
    }
  }

  /** Sends as many as possible, or drops them all if the broker is unreachable. */
  flush(): void {
    if (!this.sender.connected) this.dropped += this.waiting.splice(0).length;
    while (this.waiting[0] && this.sender.sendAcknowledged(this.waiting[0])) this.waiting.shift();
  }
}

import type { MqttClient } from 'mqtt';
import type { ConnectError } from './errors.js';

const PING_AFTER_S = 5;
const DEADLINE_AFTER_PING_S = 10;

interface Pending {
  /** How many pings had been sent before this packet. */
  pingsBefore: number;
  sentAtS: number;
  /** When a ping response first showed that the broker had read this packet. */
  readAtS?: number;
}

/**
 * Calls `onOverdue` when the broker keeps the connection but does not acknowledge a message or a subscription.
 * On a slow link a message can take long to arrive, so the deadline starts only when a ping sent after it is answered.
 * A broker that does not answer pings is left to the keep-alive.
 */
export function enforceAckDeadline(client: MqttClient, onOverdue: (error: ConnectError) => void): void {
  const pending = new Map<number | undefined, Pending>();
  const pings = { sent: 0, answered: 0 };
  // Counted in timer ticks, so that a pause of this process is not blamed on the broker.
  let nowS = 0;

  client.on('packetsend', (packet) => {
    if (packet.cmd === 'pingreq') pings.sent++;
    if (packet.cmd === 'subscribe' || (packet.cmd === 'publish' && packet.qos > 0)) {
      pending.set(packet.messageId, { pingsBefore: pings.sent, sentAtS: nowS });
    }
  });
  client.on('packetreceive', ({ cmd, messageId }) => {
    if (cmd === 'pingresp') pings.answered++;
    if (cmd === 'puback' || cmd === 'suback') pending.delete(messageId);
  });

  const timer = setInterval(() => {
    nowS++;
    const [oldest] = pending.values();
    if (!oldest || nowS - oldest.sentAtS < PING_AFTER_S) return;
    if (pings.sent === oldest.pingsBefore) client.sendPing();
    if (pings.answered <= oldest.pingsBefore) return;
    oldest.readAtS ??= nowS;
    if (nowS - oldest.readAtS < DEADLINE_AFTER_PING_S) return;
    const message = "it answers pings but left a message unacknowledged; check the broker's rate limits and quotas";
    onOverdue(Object.assign(new Error(message), { code: 'ACK_OVERDUE' }));
  }, 1000).unref();
  client.once('close', () => clearInterval(timer));
}

import type { FromVision } from '../protocol.js';

/**
 * Beyond this many unsent messages, one of that type is dropped. Results give way first, since the heartbeat carries
 * their count. State changes are rare, and are always sent.
 */
const MAX_UNSENT: Partial<Record<FromVision['type'], number>> = { result: 256, log: 384, heartbeat: 512 };

type Send = (message: FromVision, onSent?: () => void) => void;

/** Bounds the messages that wait for the daemon to read them. */
export function boundedSender(write: (message: FromVision, onSent: () => void) => void): Send {
  let unsent = 0;
  let resultsDropped = 0;
  return (message, onSent) => {
    const isAwaited = message.type === 'result' && message.snapshots.length > 0;
    if (!isAwaited && unsent >= (MAX_UNSENT[message.type] ?? Number.POSITIVE_INFINITY)) {
      if (message.type === 'result') resultsDropped++;
      return;
    }
    if (message.type === 'heartbeat') message.loop.resultsDropped += resultsDropped;
    unsent++;
    write(message, () => {
      unsent--;
      onSent?.();
    });
  };
}

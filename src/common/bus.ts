import type { Outbox } from '../store/outbox.js';
import type { Envelope, Envelopes } from './envelope.js';
import type { Log } from './log/log.js';
import { monotonicMs } from './time.js';
import type { EventBody, EventType, FieldsOf } from './types/events.js';

export const EVENTS_TOPIC = 'events';
export const MAX_EVENT_BYTES = 16 * 1024;

export interface EventsOptions {
  envelopes: Envelopes;
  outbox: Outbox;
  log: Log;
  /** Hears each event that is kept, whole. */
  onEvent?(event: Envelope & EventBody, atMs: number): void;
}

/** Where the daemon reports what has happened. An event is made whole here, so it is the same however late it goes. */
export class Events {
  constructor(private readonly options: EventsOptions) {}

  /** Returns at once, with the event's id. `atMs` is when it happened, on the monotonic clock. */
  emit<Type extends EventType>(type: Type, fields: FieldsOf<Type>, atMs: number = monotonicMs()): string {
    const { envelopes, outbox, log, onEvent } = this.options;
    const envelope = envelopes.next(EVENTS_TOPIC, atMs);
    const head = { ...envelope, id: `${envelope.run}-${envelope.seq}`, type };
    const event = { ...head, ...fields, ...head };
    const payload = JSON.stringify(event);
    if (Buffer.byteLength(payload) <= MAX_EVENT_BYTES) {
      outbox.add(payload);
      onEvent?.(event as Envelope & EventBody, atMs);
    } else {
      outbox.countDropped();
      log.warn(`dropped a ${type} event of more than ${MAX_EVENT_BYTES} bytes`);
    }
    return head.id;
  }
}

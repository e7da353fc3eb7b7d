import { Socket } from 'node:net';
import type { IClientOptions, MqttClient } from 'mqtt';
import { generate } from 'mqtt-packet';
import { monotonicMs } from '../../common/time.js';
import { AWS_MAX_PAYLOAD_BYTES, type AwsRateLimiter, type Publish } from './aws-iot.js';
import type { Connector } from './connector.js';
import { type ConnectError, type Refusal, refusalOf, TOO_LARGE } from './errors.js';

export const MAX_BACKLOG_BYTES = 256 * 1024;
export const MAX_UNACKNOWLEDGED = 32;
/** Under MQTT 5 the broker keeps anything larger to itself. Under 3.1.1 there is no way to ask. */
export const MAX_INCOMING_BYTES = 64 * 1024;
const CONNECT_TIMEOUT_MS = 10_000;
/** The most that a PUBLISH packet without properties adds to its topic and payload. */
const PUBLISH_HEADER_BYTES = 10;

export interface IncomingMessage {
  topic: string;
  payload: Buffer;
  /** It was published with retain. Without `reportsRetain`, that is known only of what was stored before we subscribed. */
  retained: boolean;
}

export interface AcknowledgedMessage {
  topic: string;
  payload: string;
  retain: boolean;
  /** Called once: true when the broker has it, false when it refused or the connection ended first. */
  settled?: (delivered: boolean, refusal: Refusal | null) => void;
}

export interface LinkOptions {
  dialler: Connector;
  /** Null unless the broker is AWS IoT. */
  awsRates: AwsRateLimiter | null;
  clientId: string;
  keepaliveS: number;
  will: { topic: string; payload: string };
  onOpen(): void;
  onMessage(message: IncomingMessage): void;
  /** A send that was refused may now succeed. */
  onRoom(): void;
  onRefused(topic: string, refusal: Refusal): void;
  onClose(error: ConnectError | null): void;
}

/**
 * One connection to the broker, from dialling to its end. The MQTT client queues without limit and replays stale
 * messages when it reconnects, so each link has a client of its own and gives it only what the broker is taking.
 */
export class Link {
  private readonly client: MqttClient;
  private readonly unacknowledged = new Set<AcknowledgedMessage>();
  private state: 'dialling' | 'open' | 'ending' = 'dialling';
  private farewell: AcknowledgedMessage | null = null;
  /** The part of the socket's backlog that is pictures. */
  private pictureBytes = 0;
  private rateTimer: NodeJS.Timeout | null = null;
  readonly closed: Promise<void>;

  constructor(private readonly options: LinkOptions) {
    const session: IClientOptions = {
      clientId: options.clientId,
      keepalive: options.keepaliveS,
      will: { topic: options.will.topic, payload: Buffer.from(options.will.payload), qos: 1, retain: true },
      connectTimeout: CONNECT_TIMEOUT_MS,
      properties: { maximumPacketSize: MAX_INCOMING_BYTES },
      resubscribe: false,
      queueQoSZero: false,
    };
    this.client = options.dialler.connect(session, {
      onOpen: () => this.onOpen(),
      onClose: (error) => this.onClose(error),
    });
    this.closed = new Promise((resolve) => this.client.once('close', () => resolve()));
    this.client.on('message', (topic, payload, { retain }) => options.onMessage({ topic, payload, retained: retain }));
  }

  get open(): boolean {
    return this.state === 'open' && !this.client.stream.destroyed;
  }

  get isVersion5(): boolean {
    return this.client.options.protocolVersion === 5;
  }

  /** Whether a message that is published with retain while we are subscribed arrives marked so. */
  get reportsRetain(): boolean {
    return this.isVersion5 && !this.options.awsRates;
  }

  /** Infinite when the broker's limit is not known. */
  maxPayloadBytes(topic: string): number {
    const maxPacket = this.client.serverProperties?.maximumPacketSize ?? Number.POSITIVE_INFINITY;
    const maxPayload = maxPacket - PUBLISH_HEADER_BYTES - Buffer.byteLength(topic);
    return this.options.awsRates ? Math.min(maxPayload, AWS_MAX_PAYLOAD_BYTES) : maxPayload;
  }

  /**
   * QoS 0. False when the message was not taken. Bytes are a picture, which alone can be over the limit on the backlog,
   * so it counts only against other pictures, and costs no detections.
   */
  send(topic: string, payload: string | Buffer): boolean {
    const { stream, options } = this.client;
    const isPicture = typeof payload !== 'string';
    if (!this.open || stream.writableLength - (isPicture ? 0 : this.pictureBytes) >= MAX_BACKLOG_BYTES) return false;
    const bytes = Buffer.byteLength(payload);
    if (bytes > this.maxPayloadBytes(topic)) {
      this.options.onRefused(topic, TOO_LARGE);
      return false;
    }
    if (!this.isWithinRates({ topic, bytes, qos: 0, retain: false })) return false;
    // The client's own publish writes five pieces on the next tick, which makes a frame's boxes later.
    const packet = generate({ cmd: 'publish', topic, payload, qos: 0, retain: false, dup: false }, options);
    if (isPicture) this.writePicture(packet);
    else stream.write(packet);
    return true;
  }

  /** QoS 1. False when the message was not taken. */
  sendAcknowledged(message: AcknowledgedMessage): boolean {
    // The client library leaves the broker's receive maximum to us.
    const window = Math.min(MAX_UNACKNOWLEDGED, this.client.serverProperties?.receiveMaximum ?? MAX_UNACKNOWLEDGED);
    if (!this.open || this.unacknowledged.size >= window) return false;
    const { topic, payload, retain } = message;
    const bytes = Buffer.byteLength(payload);
    const fits = bytes <= this.maxPayloadBytes(topic);
    if (fits && !this.isWithinRates({ topic, bytes, qos: 1, retain })) return false;
    this.unacknowledged.add(message);
    if (!fits) {
      queueMicrotask(() => this.settle(message, TOO_LARGE));
      return true;
    }
    this.client.publish(topic, payload, { qos: 1, retain }, (error) => {
      const refusal = error ? refusalOf(error) : null;
      // Any other error ends the connection, and the close settles all that is left in one go.
      if (!error || refusal) this.settle(message, refusal);
    });
    return true;
  }

  /** At QoS 0, `retained` always means stored, and no queue at the broker limits how many of those arrive. */
  subscribe(filter: string, qos: 0 | 1, onRefused: () => void): void {
    this.client.subscribe(filter, { qos, rap: qos === 1 && this.reportsRetain }, (error) => {
      if (error && this.open) onRefused();
    });
  }

  /** Lets what is waiting go out, sends `farewell` last, and disconnects so that the will is not published. */
  end(farewell: AcknowledgedMessage): void {
    this.farewell = farewell;
    if (this.open) this.endWhenIdle();
    else this.cut();
  }

  /** Drops the connection at once. The broker then publishes the will. */
  cut(): void {
    this.client.stream.destroy();
  }

  private settle(message: AcknowledgedMessage, refusal: Refusal | null): void {
    if (!this.unacknowledged.delete(message)) return;
    if (refusal) this.options.onRefused(message.topic, refusal);
    message.settled?.(!refusal, refusal);
    this.onRoom();
  }

  private onRoom(): void {
    this.options.onRoom();
    this.endWhenIdle();
  }

  private isWithinRates(publish: Publish): boolean {
    const waitMs = this.options.awsRates?.take(publish, monotonicMs()) ?? 0;
    if (waitMs === 0) return true;
    this.rateTimer ??= setTimeout(() => {
      this.rateTimer = null;
      this.onRoom();
    }, waitMs);
    return false;
  }

  private writePicture(packet: Buffer): void {
    this.pictureBytes += packet.length;
    this.client.stream.write(packet, () => {
      this.pictureBytes -= packet.length;
    });
  }

  private endWhenIdle(): void {
    if (!this.farewell || !this.open || this.unacknowledged.size > 0) return;
    const { farewell } = this;
    const settled = (delivered: boolean, refusal: Refusal | null): void => {
      farewell.settled?.(delivered, refusal);
      if (delivered) this.client.end();
      else this.cut();
    };
    if (this.sendAcknowledged({ ...farewell, settled })) this.state = 'ending';
  }

  private onOpen(): void {
    const { stream } = this.client;
    // Nagle's algorithm would hold a frame's boxes until the last ones were acknowledged.
    if (stream instanceof Socket) stream.setNoDelay(true);
    stream.on('drain', () => this.options.onRoom());
    this.state = 'open';
    this.options.onOpen();
  }

  private onClose(error: ConnectError | null): void {
    this.state = 'ending';
    clearTimeout(this.rateTimer ?? undefined);
    const lost = [...this.unacknowledged];
    this.unacknowledged.clear();
    for (const message of lost) message.settled?.(false, null);
    this.options.onClose(error);
  }
}

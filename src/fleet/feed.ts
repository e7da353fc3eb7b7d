import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { connect, type MqttClient } from 'mqtt';
import { Backoff } from '../backoff.js';
import { type BrokerAccess, withOtherSpelling } from '../mqtt/access.js';
import { type ConnectError, explainFailure, explainLoss, isLoginRefusal, mayBeVersionRefusal } from '../mqtt/faults.js';
import type { IncomingMessage } from '../mqtt/link.js';
import { MAX_HEALTH_BYTES } from './digest.js';

const CONNECT_TIMEOUT_MS = 8000;
const KEEPALIVE_S = 10;
const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 5000;
const QUIET_MS = 300;
const NO_SUCH_FILTER = 'steadyframe-watch/none';

interface FeedEvents {
  /** Its topic is relative to the prefix. */
  message: [IncomingMessage];
  /** What the broker had stored has arrived, or else there is a `trouble`. */
  settled: [];
}

/** Every device's status and health. It has an id of its own and no will, publishes nothing, and never gives up. */
export class FleetFeed extends EventEmitter<FeedEvents> {
  /** Why nothing arrives, or null. */
  trouble: string | null = 'connecting';
  private readonly backoff = new Backoff(FIRST_DELAY_MS, LONGEST_DELAY_MS);
  private client: MqttClient | null = null;
  private retryTimer: NodeJS.Timeout | undefined;
  private quietTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly access: BrokerAccess,
    private readonly prefix: string,
  ) {
    super();
  }

  /** MQTT 5 comes first, as only there can a broker be told to keep huge messages to itself. */
  start(): void {
    this.dial(this.access, 5);
  }

  stop(): void {
    const { client } = this;
    this.client = null;
    clearTimeout(this.retryTimer);
    clearTimeout(this.quietTimer);
    client?.end(true);
  }

  private dial(access: BrokerAccess, protocolVersion: 4 | 5): void {
    const { url, username, password, ca, cert, key } = access;
    const client = connect(url, {
      ...{ username, password, ca, cert, key, protocolVersion },
      ...(protocolVersion === 5 && { properties: { maximumPacketSize: MAX_HEALTH_BYTES } }),
      // A device's id has a hyphen after `steadyframe`, so this can take none of them over.
      clientId: `steadyframewatch${randomBytes(4).toString('hex').slice(1)}`,
      keepalive: KEEPALIVE_S,
      connectTimeout: CONNECT_TIMEOUT_MS,
      reconnectPeriod: 0,
    });
    this.client = client;
    let opened = false;
    let firstError: ConnectError | null = null;
    client.once('connect', () => {
      opened = true;
      this.subscribe(client);
    });
    client.on('message', (topic, payload, { retain }) => {
      if (retain) this.quietTimer?.refresh();
      this.emit('message', { topic: topic.slice(this.prefix.length + 1), payload, retained: retain });
    });
    client.on('error', (error) => {
      firstError ??= error;
      client.stream.destroy();
    });
    client.once('close', () => {
      if (client !== this.client) return;
      clearTimeout(this.quietTimer);
      if (opened) this.retry(`lost the connection (${explainLoss(firstError)})`);
      else if (protocolVersion === 5 && mayBeVersionRefusal(firstError)) this.dial(access, 4);
      else if (isLoginRefusal(firstError) && access === this.access && access.otherSpelling !== undefined)
        this.dial(withOtherSpelling(access), protocolVersion);
      else this.retry(`cannot connect: ${explainFailure(firstError, access, Date.now())}`);
    });
  }

  private subscribe(client: MqttClient): void {
    const filters = ['status', 'health'].map((leaf) => `${this.prefix}/+/${leaf}`);
    // At QoS 1, Mosquitto would queue the first thousand stored messages and drop the rest.
    client.subscribe(filters, { qos: 0 }, (error) => {
      if (!client.connected) return;
      if (error) {
        this.settle(`it refused a subscription to ${filters.join(' or ')}; allow them in its access list`);
        return;
      }
      this.trouble = null;
      this.backoff.reset();
      // MQTT marks no end to stored messages. Most brokers answer the next request after them, and the rest fall quiet.
      client.unsubscribe(NO_SUCH_FILTER, () => {
        if (client === this.client && client.connected) this.quietTimer = setTimeout(() => this.settle(null), QUIET_MS);
      });
    });
  }

  private settle(trouble: string | null): void {
    this.trouble = trouble;
    this.quietTimer = undefined;
    this.emit('settled');
  }

  private retry(trouble: string): void {
    this.retryTimer = setTimeout(() => this.start(), this.backoff.nextDelayMs());
    this.settle(trouble);
  }
}

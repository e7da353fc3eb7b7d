import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MqttClient } from 'mqtt';
import { Backoff } from '../../common/backoff.js';
import { describeProblem } from '../../common/errors.js';
import type { BrokerAccess } from '../../config/broker-access.js';
import { Connector, clientIdOptions } from '../../outputs/mqtt/connector.js';
import { explainFailure, explainLoss } from '../../outputs/mqtt/errors.js';
import type { IncomingMessage } from '../../outputs/mqtt/session.js';
import { MAX_HEALTH_BYTES } from './digest.js';

const CONNECT_TIMEOUT_MS = 8000;
const KEEPALIVE_S = 10;
const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 5000;
const QUIET_MS = 200;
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
  private readonly dialler: Connector;
  private client: MqttClient | null = null;
  private retryTimer: NodeJS.Timeout | undefined;
  private stored = 0;

  constructor(
    access: BrokerAccess,
    private readonly prefix: string,
  ) {
    super();
    this.dialler = new Connector(access, 'auto');
  }

  start(): void {
    this.dial();
  }

  stop(): void {
    const { client } = this;
    this.client = null;
    clearTimeout(this.retryTimer);
    client?.end(true);
  }

  private dial(): void {
    const { dialler } = this;
    const session = {
      properties: { maximumPacketSize: MAX_HEALTH_BYTES },
      // A device's id has a hyphen after `steadyframe`, so this can take none of them over.
      ...clientIdOptions(`steadyframewatch${randomBytes(4).toString('hex').slice(1)}`),
      keepalive: KEEPALIVE_S,
      connectTimeout: CONNECT_TIMEOUT_MS,
    };
    let opened = false;
    const client = dialler.connect(session, {
      onOpen: () => {
        opened = true;
        this.trouble = 'reading what the broker has stored';
        void this.subscribe(client);
      },
      onClose: (error) => {
        if (client !== this.client) return;
        if (opened) this.retry(`lost the connection (${explainLoss(error)})`);
        else if (dialler.shouldRetryAtOnce(error)) this.dial();
        else this.retry(`cannot connect: ${describeProblem(explainFailure(error, dialler.access))}`);
      },
    });
    this.client = client;
    client.on('message', (topic, payload, { retain }) => {
      if (retain) this.stored++;
      this.emit('message', { topic: topic.slice(this.prefix.length + 1), payload, retained: retain });
    });
  }

  /**
   * A broker drops what a reader cannot take at once. Statuses are small and are not repeated, so they come first and
   * alone. QoS 1 would not help: Mosquitto then queues a thousand messages and drops the rest.
   */
  private async subscribe(client: MqttClient): Promise<void> {
    for (const filter of ['status', 'health'].map((leaf) => `${this.prefix}/+/${leaf}`)) {
      const granted = await client.subscribeAsync(filter, { qos: 0 }).catch(() => null);
      if (granted) await this.storedMessages(client);
      if (client !== this.client || !client.connected) return;
      if (!granted) return this.settle(`it refused a subscription to ${filter}; allow that in its access list`);
    }
    this.backoff.reset();
    this.settle(null);
  }

  /** MQTT marks no end to them. Most brokers answer the next request after them, and the rest fall quiet. */
  private async storedMessages(client: MqttClient): Promise<void> {
    let answered = false;
    while (client.connected && !client.disconnecting) {
      const before = this.stored;
      // It asks again, as a broker that drops messages drops answers too.
      client.unsubscribe(NO_SUCH_FILTER, () => {
        answered = true;
      });
      await sleep(QUIET_MS, undefined, { ref: false });
      if (answered && this.stored === before) return;
    }
  }

  private settle(trouble: string | null): void {
    this.trouble = trouble;
    this.emit('settled');
  }

  private retry(trouble: string): void {
    this.retryTimer = setTimeout(() => this.start(), this.backoff.nextDelayMs());
    this.settle(trouble);
  }
}

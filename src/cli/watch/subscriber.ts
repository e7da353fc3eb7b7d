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
import { MAX_HEALTH_BYTES } from './health-summary.js';

const CONNECT_TIMEOUT_MS = 8000;
const KEEPALIVE_S = 10;
const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 5000;
const QUIET_MS = 200;
const NO_SUCH_FILTER = 'steadyframe-watch/none';

interface SubscriberEvents {
  /** Its topic is relative to the prefix. */
  message: [IncomingMessage];
  /** The retained messages have arrived, or `error` is set. */
  settled: [];
}

/**
 * Subscribes to every device's status and health. It has its own client id and no will, publishes nothing, and
 * reconnects for ever.
 */
export class FleetSubscriber extends EventEmitter<SubscriberEvents> {
  /** Why no messages arrive, or null. */
  error: string | null = 'connecting';
  private readonly backoff = new Backoff(FIRST_DELAY_MS, MAX_DELAY_MS);
  private readonly connector: Connector;
  private client: MqttClient | null = null;
  private retryTimer: NodeJS.Timeout | undefined;
  private retainedCount = 0;

  constructor(
    access: BrokerAccess,
    private readonly prefix: string,
  ) {
    super();
    this.connector = new Connector(access, 'auto');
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
    const { connector } = this;
    const session = {
      properties: { maximumPacketSize: MAX_HEALTH_BYTES },
      // A device's client id has a hyphen after `steadyframe`, so this id cannot take over a device's session.
      ...clientIdOptions(`steadyframewatch${randomBytes(4).toString('hex').slice(1)}`),
      keepalive: KEEPALIVE_S,
      connectTimeout: CONNECT_TIMEOUT_MS,
    };
    let opened = false;
    const client = connector.connect(session, {
      onOpen: () => {
        opened = true;
        this.error = 'reading the retained messages';
        void this.subscribe(client);
      },
      onClose: (error) => {
        if (client !== this.client) return;
        if (opened) this.retry(`lost the connection (${explainLoss(error)})`);
        else if (connector.shouldRetryAtOnce(error)) this.dial();
        else this.retry(`cannot connect: ${describeProblem(explainFailure(error, connector.access))}`);
      },
    });
    this.client = client;
    client.on('message', (topic, payload, { retain }) => {
      if (retain) this.retainedCount++;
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
      if (granted) await this.waitForRetained(client);
      if (client !== this.client || !client.connected) return;
      if (!granted) return this.settle(`it refused a subscription to ${filter}; allow that in its access list`);
    }
    this.backoff.reset();
    this.settle(null);
  }

  /**
   * MQTT does not mark the end of the retained messages. Most brokers acknowledge the next request after them; for the
   * others, this waits until no more arrive.
   */
  private async waitForRetained(client: MqttClient): Promise<void> {
    let acknowledged = false;
    while (client.connected && !client.disconnecting) {
      const before = this.retainedCount;
      // The request is repeated, because a broker that drops messages also drops acknowledgements.
      client.unsubscribe(NO_SUCH_FILTER, () => {
        acknowledged = true;
      });
      await sleep(QUIET_MS, undefined, { ref: false });
      if (acknowledged && this.retainedCount === before) return;
    }
  }

  private settle(error: string | null): void {
    this.error = error;
    this.emit('settled');
  }

  private retry(error: string): void {
    this.retryTimer = setTimeout(() => this.start(), this.backoff.nextDelayMs());
    this.settle(error);
  }
}

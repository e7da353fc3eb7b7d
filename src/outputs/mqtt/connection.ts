import { EventEmitter } from 'node:events';
import { describeProblem } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import type { Redactor } from '../../common/log/redactor.js';
import { monotonicMs } from '../../common/time.js';
import { type BrokerAccess, readAccess } from '../../config/broker-access.js';
import type { MqttSettings } from '../../config/settings.js';
import { AWS_MAX_DETECTIONS_HZ, AwsRateLimiter, isAwsIot } from './aws-iot.js';
import { Connector } from './connector.js';
import { explainFailure, explainLoss } from './errors.js';
import { RetainedTopics } from './retained-topics.js';
import { Retries } from './retries.js';
import { type AcknowledgedMessage, type IncomingMessage, Link } from './session.js';
import { type DuplicateSuspicion, Takeovers } from './takeovers.js';

const STOP_DEADLINE_MS = 1500;

export interface ConnectionOptions {
  settings: MqttSettings;
  deviceId: string;
  log: Log;
  redactor: Redactor;
}

interface ConnectionEvents {
  connect: [];
  disconnect: [];
  /** A send that was refused may now succeed. */
  room: [];
  message: [IncomingMessage];
  /** From beyond this device's topics, with its whole topic. */
  outside: [IncomingMessage];
}

/**
 * This device's presence on the broker: it connects, keeps `status` true, and reconnects for ever.
 * It queues nothing. A send is taken or refused at once, and the sender decides what is worth keeping.
 * Topics, in and out, are relative to `<topic_prefix>/<device_id>/`, unless a method says otherwise.
 */
export class MqttConnection extends EventEmitter<ConnectionEvents> {
  private readonly filters = new Set<string>();
  private outsideFilters = new Set<string>();
  private link: Link | null = null;
  private retryTimer: NodeJS.Timeout | undefined;
  private running = false;
  private stops = 0;
  private takeovers = new Takeovers();
  private isAwsIot = false;
  /** Outlives each link, as the rate for a retained topic is counted across connections. */
  private readonly awsRates = new AwsRateLimiter();
  /** What the present link has to say on `status`, by whole topic. */
  private readonly presence: RetainedTopics = new RetainedTopics({
    sendAcknowledged: (message) => this.sendAnywhere(message),
  });
  /** The broker and the root under which `online` was last said, until `offline` has been. */
  private saidOnline: { url: string; root: string } | null = null;

  constructor(private options: ConnectionOptions) {
    super();
  }

  get connected(): boolean {
    return this.link?.open ?? false;
  }

  /** True while a stop waits for the last acknowledgements. */
  get stopping(): boolean {
    return !this.running && this.link !== null;
  }

  /** Whether `retained` is true for every message that was published with retain, and not only for stored ones. */
  get reportsRetain(): boolean {
    return this.link?.reportsRetain ?? false;
  }

  /** What the broker takes from all cameras together. */
  get maxDetectionsHz(): number {
    return this.isAwsIot ? AWS_MAX_DETECTIONS_HZ : Number.POSITIVE_INFINITY;
  }

  /** Infinite when the broker's limit is not known. */
  maxPayloadBytes(topic: string): number {
    return this.link?.maxPayloadBytes(this.root + topic) ?? Number.POSITIVE_INFINITY;
  }

  /** For the `duplicate_device_id` finding. */
  get duplicateSuspicion(): DuplicateSuspicion | null {
    return this.takeovers.suspicion(monotonicMs());
  }

  /** Does not wait for the broker. Throws when the settings name a file that cannot be used. */
  start(): void {
    if (this.running) return;
    this.begin(readAccess(this.options.settings));
  }

  /**
   * Says `offline` and connects anew, with other settings or with files that have changed. Subscriptions and listeners
   * stay. When the settings name a file that cannot be used, it throws and the old connection goes on.
   */
  async replace(
    { settings, deviceId }: Pick<ConnectionOptions, 'settings' | 'deviceId'>,
    access = readAccess(settings),
  ): Promise<void> {
    const wasRunning = this.running;
    const stopped = this.stop();
    const { stops } = this;
    await stopped;
    this.options = { ...this.options, settings, deviceId };
    if (wasRunning && stops === this.stops) this.begin(access);
  }

  async stop(): Promise<void> {
    this.stops++;
    this.running = false;
    clearTimeout(this.retryTimer);
    const { link } = this;
    if (!link) return;

    this.presence.forget();
    const deadline = setTimeout(() => link.cut(), STOP_DEADLINE_MS);
    const settled = (delivered: boolean): void => {
      if (delivered) this.saidOnline = null;
    };
    link.end({ topic: `${this.root}status`, payload: 'offline', retain: true, settled });
    await link.closed;
    clearTimeout(deadline);
  }

  /** QoS 0. False while the broker is away or is not reading. */
  send(topic: string, payload: string | Buffer): boolean {
    return this.link?.send(this.root + topic, payload) ?? false;
  }

  /** QoS 1. False while the broker is away or owes too many acknowledgements, or past its rates. */
  sendAcknowledged(message: AcknowledgedMessage): boolean {
    return this.sendAnywhere({ ...message, topic: this.root + message.topic });
  }

  /** As sendAcknowledged, with a whole topic. */
  sendAnywhere(message: AcknowledgedMessage): boolean {
    return this.link?.sendAcknowledged(message) ?? false;
  }

  /** Holds across reconnections. What arrives is emitted as `message`. */
  subscribe(filter: string): void {
    this.filters.add(filter);
    if (this.connected) this.requestSubscription(this.root + filter, 1);
  }

  /** Whole filters, in place of the last ones, which may go on delivering until the connection ends. */
  subscribeOutside(filters: string[]): void {
    const added = filters.filter((filter) => !this.outsideFilters.has(filter));
    this.outsideFilters = new Set(filters);
    if (this.connected) for (const filter of added) this.requestSubscription(filter, 0);
  }

  /** Masks the known secrets in text that is about to be published. */
  redact(text: string): string {
    return this.options.redactor.redact(text);
  }

  private get root(): string {
    return `${this.options.settings.topic_prefix}/${this.options.deviceId}/`;
  }

  private begin(access: BrokerAccess): void {
    const { settings, log, redactor } = this.options;
    if (settings.password_file !== null && access.password) redactor.add([access.password]);
    this.takeovers = new Takeovers();
    this.isAwsIot = isAwsIot(access.url);
    this.dial(new Connector(access, settings.protocol), new Retries(access.url, log));
    this.running = true;
  }

  private dial(dialler: Connector, retries: Retries): void {
    const { access } = dialler;
    const refusedTopics = new Set<string>();
    let openedMs: number | null = null;
    this.link = new Link({
      dialler,
      awsRates: this.isAwsIot ? this.awsRates : null,
      clientId: `steadyframe-${this.options.deviceId}`,
      keepaliveS: this.options.settings.keepalive_s,
      will: { topic: `${this.root}status`, payload: 'offline' },
      onOpen: () => {
        openedMs = monotonicMs();
        this.takeovers.opened(openedMs);
        retries.connected(this.options.settings.protocol === 'auto' && !this.link?.isVersion5);
        this.announce(access.url);
      },
      onMessage: (message) => {
        if (!this.running) return;
        if (!message.topic.startsWith(this.root)) this.emit('outside', message);
        else this.emit('message', { ...message, topic: message.topic.slice(this.root.length) });
      },
      onRoom: () => {
        this.presence.flush();
        this.emit('room');
      },
      onRefused: (topic, { reason }) => {
        if (!refusedTopics.has(topic))
          this.options.log.warn(`the MQTT broker refuses a message on ${topic}: ${reason}`);
        refusedTopics.add(topic);
      },
      onClose: (error) => {
        this.link = null;
        this.presence.forget();
        if (openedMs !== null) this.emit('disconnect');
        if (!this.running) return;
        this.takeovers.closed(error, monotonicMs());
        if (openedMs === null && dialler.shouldRetryAtOnce(error)) return this.dial(dialler, retries);
        const delayMs =
          openedMs === null
            ? retries.failed(describeProblem(explainFailure(error, access)))
            : retries.lost(monotonicMs() - openedMs, explainLoss(error));
        this.retryTimer = setTimeout(() => this.dial(dialler, retries), delayMs);
      },
    });
  }

  private announce(url: string): void {
    const { root, saidOnline, presence } = this;
    // The name changed while the broker was away, and a broker that was killed has published no will.
    if (saidOnline?.url === url && saidOnline.root !== root) presence.set(`${saidOnline.root}status`, 'offline');
    this.saidOnline = { url, root };
    // Subscriptions go first, so that whoever sees `online` can send a command and be heard.
    for (const filter of this.filters) this.requestSubscription(root + filter, 1);
    for (const filter of this.outsideFilters) this.requestSubscription(filter, 0);
    presence.set(`${root}status`, 'online');
    this.emit('connect');
  }

  private requestSubscription(fullFilter: string, qos: 0 | 1): void {
    this.link?.subscribe(fullFilter, qos, () =>
      this.options.log.warn(`the MQTT broker refused a subscription to ${fullFilter}; allow it in its access list`),
    );
  }
}

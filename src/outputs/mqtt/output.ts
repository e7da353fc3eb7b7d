import type { CommandHandler } from '../../common/types/commands.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { Health, SnapshotCounters } from '../../common/types/health.js';
import type { Reconfiguration } from '../../config/changes.js';
import type { Store } from '../../store/store.js';
import type { OutputContext } from '../output.js';
import { Commands } from './commands.js';
import { MqttConnection } from './connection.js';
import { CountFeeds } from './count-feeds.js';
import { EventSender } from './event-sender.js';
import { duplicateId, refusedEvents } from './findings.js';
import { Publisher } from './publisher.js';
import { SnapshotTopics } from './snapshot-topics.js';

export interface MqttOutputOptions {
  store: Store;
  commands: Record<string, CommandHandler>;
  /** Health shows these together with this output's own counts of snapshots. */
  snapshotCounters(): SnapshotCounters;
}

/** Publishes what is on the bus, and takes commands from the broker. Events go by way of the store's outbox. */
export class MqttOutput {
  readonly connection: MqttConnection;
  readonly publisher: Publisher;
  private readonly events: EventSender;
  private readonly counts: CountFeeds;
  private readonly snapshots: SnapshotTopics;
  private readonly commands: Commands;

  constructor(
    private readonly context: OutputContext,
    private readonly options: MqttOutputOptions,
  ) {
    const { bus, log, redactor } = context;
    const { mqtt: settings, device_id: deviceId } = context.settings();
    const connection = new MqttConnection({ settings, deviceId, log, redactor });
    const publisher = new Publisher({ connection, settings, envelopes: bus.envelopes });
    this.connection = connection;
    this.publisher = publisher;
    this.events = new EventSender(connection, options.store.outbox);
    this.counts = new CountFeeds({
      countsOf: context.counts,
      publish: (counts) => publisher.counts(counts),
      maxHz: () => context.settings().mqtt.counts_max_hz,
    });
    this.snapshots = new SnapshotTopics({ ...context, connection });
    this.commands = new Commands({
      connection,
      publisher,
      settings,
      log,
      handlers: options.commands,
      transport: this.snapshots,
    });

    // Ahead of every other listener, since a subscriber is waiting for these boxes.
    bus.prependListener('result', ({ body, arrivalMs }) => publisher.detections(body, arrivalMs));
    bus.on('counts', (camera, urgent) => this.counts.onChange(camera, urgent));
    bus.on('health', (health) => publisher.health(health));
    bus.on('event', (event) => this.snapshots.onEvent(event));
    // Ahead of the tracker, whose events for a lost camera must find it no longer streaming.
    bus.prependListener('cameraState', (camera, state) => this.snapshots.onCameraState(camera, state));
    bus.on('cameraState', (camera, state) =>
      state === 'removed' ? publisher.removeCamera(camera) : publisher.cameraStatus(camera, state),
    );
  }

  start(): void {
    this.commands.start();
    this.connection.start();
    this.events.start();
    void this.options.store.opened.then(() => this.counts.start());
  }

  async reconfigure({ settings, changes, access }: Reconfiguration): Promise<void> {
    const mqtt = { settings: settings.mqtt, deviceId: settings.device_id };
    const reconnects = changes.some(({ restarts }) => restarts === 'connection');
    this.commands.reconfigure(settings.mqtt);
    if (reconnects) await this.connection.replace(mqtt, access);
    this.publisher.reconfigure(mqtt);
    if (reconnects) this.counts.republish();
  }

  stop(): Promise<void> {
    return this.connection.stop();
  }

  healthSection(): Pick<Health, 'mqtt' | 'commands' | 'snapshots'> {
    return {
      mqtt: this.publisher.counters(),
      commands: this.commands.counters(),
      snapshots: { ...this.options.snapshotCounters(), ...this.snapshots.counters() },
    };
  }

  findings(): FindingCandidate[] {
    return [
      ...duplicateId(this.connection.duplicateSuspicion, this.context.settings().device_id),
      ...refusedEvents(this.events.refusal),
    ];
  }
}

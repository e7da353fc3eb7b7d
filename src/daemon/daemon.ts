import { LineTotals } from '../analytics/line-totals.js';
import { Scenes } from '../analytics/scenes.js';
import { BoardMonitor } from '../board/monitor.js';
import { Events } from '../common/bus.js';
import type { UserError } from '../common/errors.js';
import type { Log } from '../common/log/log.js';
import type { Redactor } from '../common/log/redactor.js';
import { type ConfigHealth, type Health, NEVER_RELOADED } from '../common/types/health.js';
import type { Settings } from '../config/settings.js';
import { PauseCommands } from '../control/pause.js';
import type { Reconfiguration } from '../control/reloader.js';
import { resetCounts } from '../control/reset-counts.js';
import { ModelManager } from '../engines/model-manager.js';
import { cpuFallback } from '../health/causes/cpu-fallback.js';
import { DroppedEvents } from '../health/causes/dropped-events.js';
import { duplicateId, refusedConfig, refusedEvents, storageTrouble } from '../health/causes/troubles.js';
import { HealthReporter } from '../health/reporter.js';
import { Discovery } from '../outputs/home-assistant/discovery.js';
import { Web } from '../outputs/http/web.js';
import { Commands } from '../outputs/mqtt/commands.js';
import { MqttConnection } from '../outputs/mqtt/connection.js';
import { CountFeeds } from '../outputs/mqtt/count-feeds.js';
import { EventSender } from '../outputs/mqtt/event-sender.js';
import { Publisher } from '../outputs/mqtt/publisher.js';
import { SnapshotTopics } from '../outputs/mqtt/snapshot-topics.js';
import type { Systemd } from '../outputs/systemd/systemd.js';
import { ClosingEvents } from '../store/closing-events.js';
import { Store } from '../store/store.js';
import { Cameras } from '../vision/client/cameras.js';
import { Snapshots } from '../vision/client/snapshots.js';
import type { FailedPart, FromVision } from '../vision/protocol.js';

export interface DaemonOptions {
  settings: Settings;
  systemd: Systemd | null;
  log: Log;
  redactor: Redactor;
  /** Stores nothing. A demo would otherwise take the events that wait for the real broker. */
  inMemory?: boolean;
  /** Serves HTTP on any free port when its own is taken, as it is beside the service. */
  anyPort?: boolean;
  onFatal(error: UserError): void;
}

/** The wiring: what the vision process reports becomes camera state, health and messages. */
export class Daemon {
  private settings: Settings;
  private config = NEVER_RELOADED;
  private readonly cameras: Cameras;
  private readonly connection: MqttConnection;
  private readonly publisher: Publisher;
  private readonly store: Store;
  private readonly events: Events;
  private readonly closingEvents: ClosingEvents;
  private readonly pauses: PauseCommands;
  private readonly eventSender: EventSender;
  private readonly scenes: Scenes;
  private readonly snapshots: Snapshots;
  private readonly snapshotTopics: SnapshotTopics;
  private readonly countFeeds: CountFeeds;
  private readonly commands: Commands;
  private readonly discovery: Discovery;
  private readonly model: ModelManager;
  private readonly health: HealthReporter;
  private readonly board: BoardMonitor;
  private readonly web: Web;

  constructor(private readonly options: DaemonOptions) {
    const { settings, log, redactor, systemd, onFatal } = options;
    const mqtt = { settings: settings.mqtt, deviceId: settings.device_id, log };
    this.settings = settings;
    this.connection = new MqttConnection({ ...mqtt, redactor });
    this.publisher = new Publisher({ ...mqtt, connection: this.connection });
    this.store = new Store({
      log,
      stateDir: options.inMemory ? null : settings.state_dir,
      outbox: settings.outbox,
      onLoaded: () => {
        this.scenes.onTotalsLoaded();
        this.closingEvents.onLoaded();
        if (this.pauses.restore()) this.onPauseChanged();
      },
    });
    this.events = new Events({
      envelopes: this.publisher.envelopes,
      outbox: this.store.outbox,
      log,
      onEvent: (event, atMs) => {
        this.closingEvents.onEvent(event);
        this.web.onEvent(event, atMs);
      },
    });
    this.closingEvents = new ClosingEvents({
      records: this.store.closingEvents,
      emit: (event) => this.events.emit(event.type, event),
      isStreaming: (camera) => this.cameras.records.get(camera)?.state === 'streaming',
    });
    this.eventSender = new EventSender(this.connection, this.store.outbox);
    this.scenes = new Scenes(new LineTotals(this.store.lineTotals, (done) => void this.store.flush().then(done)));
    this.countFeeds = new CountFeeds({
      countsOf: (camera) => this.scenes.counts(camera),
      publish: (counts) => this.publisher.counts(counts),
      maxHz: () => this.settings.mqtt.counts_max_hz,
    });
    this.scenes.on('counts', (camera, urgent) => this.countFeeds.onChange(camera, urgent));
    this.cameras = new Cameras({
      log,
      redactor,
      publisher: this.publisher,
      events: this.events,
      armTrigger: (camera, id) => this.model.supervisor.send({ type: 'trigger', camera, id }),
      onState: (camera, state) => {
        this.closingEvents.onCameraState(camera);
        this.scenes.onState(camera, state);
        this.snapshots.onState(camera, state);
      },
      onWanted: (reopened) => this.sendCameras(reopened),
      onBlind: (camera, blind) => this.scenes.setBlind(camera, blind),
      onRemoved: (camera) => this.snapshots.onState(camera, 'removed'),
    });
    this.pauses = new PauseCommands(this.cameras, this.store, () => this.onPauseChanged());
    this.snapshots = new Snapshots({
      cameras: this.cameras.records,
      send: (order) => this.model.supervisor.send(order),
    });
    this.snapshotTopics = new SnapshotTopics({
      log,
      snapshots: this.snapshots,
      cameras: this.cameras.records,
      connection: this.connection,
      maxWidth: () => this.settings.mqtt.snapshot_max_width,
    });
    this.scenes.on('event', (event, atMs) => {
      this.events.emit(event.type, event, atMs);
      this.snapshotTopics.onEvent(event);
    });
    this.model = new ModelManager({
      log,
      onFatal,
      redact: (text) => redactor.redact(text),
      settings: () => this.settings,
      cameras: () => this.cameras.forVision(),
      pausesKnown: this.store.opened,
      unattended: systemd !== null,
      onChecked: (supervision) =>
        systemd?.checked({
          supervision,
          cameras: [...this.cameras.records.values()].map(({ state }) => state),
          engine: this.model.engine.health(),
          brokerConnected: this.connection.connected,
          config: this.config,
        }),
      onMessage: (message) => this.onVisionMessage(message),
      onDown: (reason, part) => this.onVisionDown(reason, part),
    });
    this.commands = new Commands({
      ...mqtt,
      connection: this.connection,
      publisher: this.publisher,
      handlers: {
        trigger: { fields: ['camera'], run: (request) => this.cameras.triggers.handle(request) },
        snapshot: {
          fields: ['camera', 'annotated', 'max_width'],
          run: (request) => this.snapshotTopics.handle(request),
        },
        pause: { fields: ['camera'], run: (request) => this.pauses.set(request, true) },
        resume: { fields: ['camera'], run: (request) => this.pauses.set(request, false) },
        set_paused: { fields: ['camera', 'paused'], run: (request) => this.pauses.setAsAsked(request) },
        reset_counts: { fields: ['camera', 'line'], run: (request) => resetCounts(request, this.scenes, this.store) },
        reset_baseline: { fields: [], run: () => this.health.resetBaseline() },
      },
    });
    const resendStates = (): void => this.publisher.resendStates();
    this.discovery = new Discovery({ connection: this.connection, settings, log, resendStates });
    const droppedEvents = new DroppedEvents({
      outbox: this.store.outbox,
      counters: this.store.counters,
      isConnected: () => this.connection.connected,
      repeatFinding: () => {
        const finding = this.health.current().findings.find(({ cause }) => cause === 'events_dropped');
        if (finding) this.events.emit('finding_raised', { finding });
      },
    });
    this.health = new HealthReporter({
      settings,
      log,
      store: this.store.baselines,
      intervalS: settings.health.interval_s,
      cameras: this.cameras.records,
      sections: () => ({
        engine: this.model.engine.health(),
        vision: this.model.supervisor.report(),
        mqtt: this.publisher.counters(),
        commands: this.commands.counters(),
        snapshots: { ...this.snapshots.counters(), ...this.snapshotTopics.counters() },
        outbox: this.store.outbox.counters(),
        http: this.web.health(),
        config: this.config,
      }),
      troubles: (reading) => [
        ...cpuFallback(this.model.engine.fallback(), reading),
        ...storageTrouble(this.store.trouble, reading),
        ...droppedEvents.check(),
        ...duplicateId(this.connection.duplicateSuspicion, this.settings.device_id),
        ...refusedEvents(this.eventSender.refusal),
        ...refusedConfig(this.config),
      ],
      restrain: (restraint) => this.model.supervisor.restrain(restraint),
      onChange: ({ type, finding }) => this.events.emit(type, { finding }),
      publish: (health) => this.publisher.health(health),
    });
    this.board = new BoardMonitor({
      root: settings.platform.root,
      stateDir: settings.state_dir,
      log,
      onReading: (reading) => {
        this.web.onReading(reading);
        void this.health.onReading(reading);
      },
    });
    this.web = new Web({
      log,
      redactor,
      anyPort: options.anyPort,
      sources: {
        settings: () => this.settings,
        health: () => this.health.current(),
        envelopes: this.publisher.envelopes,
        labels: () => this.model.labels,
        counts: (camera) => this.scenes.counts(camera),
        snapshot: (camera, wish) => this.snapshots.take(camera, wish),
      },
    });
  }

  start(): void {
    this.web.start();
    this.commands.start();
    this.connection.start();
    this.store.start();
    this.eventSender.start();
    this.discovery.start();
    this.scenes.configure(this.settings.cameras);
    void this.store.opened.then(() => this.countFeeds.start());
    this.cameras.configure(this.settings.cameras);
    this.pauses.restore();
    this.model.start();
    this.health.start();
    this.board.start();
  }

  async stop(): Promise<void> {
    this.health.stop();
    this.web.stop();
    this.discovery.stop();
    this.scenes.stop();
    await Promise.all([this.model.stop(), this.connection.stop(), this.board.stop()]);
    await this.store.stop();
  }

  /** What the `health` topic would carry now. */
  currentHealth(): Health {
    return this.health.current();
  }

  /** Throws, with nothing changed, when a new model does not load or lacks a class. Nothing after that can fail. */
  async reconfigure({ settings, changes, access }: Reconfiguration, stop: AbortSignal): Promise<void> {
    const restarts = new Set(changes.map((change) => change.restarts));
    const reopened = changes.flatMap(({ restarts, path }) => (restarts === 'camera' && path[1]) || []);
    const adopt = (): void => {
      this.settings = settings;
      this.scenes.configure(settings.cameras);
      this.cameras.configure(settings.cameras, reopened);
      this.pauses.restore();
      this.sendCameras(reopened);
      this.commands.reconfigure(settings.mqtt);
      this.store.outbox.reconfigure(settings.outbox);
      this.health.reconfigure(settings);
      if (changes.some(({ path }) => path[0] === 'http')) this.web.start();
    };
    if (restarts.has('vision')) {
      await this.model.replace(settings, stop, () => {
        this.health.vision.onVisionGone();
        this.cameras.onVisionReplaced();
        adopt();
      });
    } else {
      await this.model.checkClasses(settings);
      adopt();
      if (changes.some(({ path }) => path[0] === 'model')) {
        this.model.supervisor.send({ type: 'filter', settings: settings.model });
      }
    }
    const mqtt = { settings: settings.mqtt, deviceId: settings.device_id };
    if (restarts.has('connection')) await this.connection.replace(mqtt, access);
    this.publisher.reconfigure(mqtt);
    this.discovery.reconfigure(settings);
    if (restarts.has('connection')) this.countFeeds.republish();
  }

  onReloadOutcome(config: ConfigHealth): void {
    this.config = config;
    this.health.publish();
  }

  private onVisionMessage(message: FromVision): void {
    switch (message.type) {
      case 'result': {
        const { weak, arrivalMs, triggers, still } = message;
        const record = this.cameras.records.get(message.body.camera);
        // It was on its way when the camera was removed or paused.
        if (!record || record.state === 'paused') break;
        if (message.capped) record.lastCapped = { atMs: arrivalMs, boxes: message.body.detections.length };
        const body = this.scenes.onResult(message.body, weak, arrivalMs);
        body.frame = record.countResult(body.frame);
        this.publisher.detections(body, arrivalMs);
        this.cameras.triggers.answer(triggers, body);
        this.health.onResult(body, arrivalMs);
        this.web.onResult(body);
        if (still !== undefined) this.snapshots.onStill(still, body, body);
        break;
      }
      case 'bare_still':
        this.snapshots.onStill(message.still, message.size, null);
        break;
      case 'jpeg':
        this.snapshots.onJpeg(message.id, message.jpeg);
        break;
      case 'jpeg_failed':
        this.snapshots.onFailure(message.id, message.reason);
        break;
      case 'heartbeat':
        this.health.vision.onHeartbeat(message);
        this.cameras.onHeartbeat(message);
        break;
      case 'camera':
        if (this.cameras.onReport(message.camera, message.report)) this.health.publish();
        break;
      case 'blind':
        this.cameras.setBlindness(message.camera, message.blindness);
        this.health.publish();
        break;
      case 'zero_copy':
        this.cameras.onZeroCopy(message.camera, message.status);
        break;
      case 'ready':
        this.health.onVisionReady(message);
        this.cameras.crashGuard.onVisionReady();
        break;
      case 'log':
        this.options.log[message.level](message.message);
        break;
      case 'opening':
        this.cameras.crashGuard.onOpening();
        break;
      case 'loaded':
      case 'refused':
      case 'failed':
        // ServedModel and its supervisor act on these.
        break;
    }
  }

  private sendCameras(reopened: string[] = []): void {
    this.model.supervisor.send({ type: 'cameras', cameras: this.cameras.forVision(), reopened });
  }

  private onPauseChanged(): void {
    this.sendCameras();
    this.health.publish();
  }

  private onVisionDown(reason: string, part?: FailedPart): void {
    this.health.vision.onVisionGone();
    this.cameras.onVisionDown(reason, part);
    this.health.publish();
  }
}

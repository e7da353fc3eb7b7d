import { BoardMonitor } from '../board/monitor.js';
import { monotonicMs } from '../clock.js';
import type { Settings } from '../config/settings.js';
import { EngineKeeper } from '../engine/keeper.js';
import type { UserError } from '../errors.js';
import { cpuFallback } from '../health/causes/cpu-fallback.js';
import { duplicateId, storageTrouble } from '../health/causes/troubles.js';
import type { Health } from '../health/payload.js';
import { HealthReporter } from '../health/reporter.js';
import type { Log } from '../log/log.js';
import type { Redactor } from '../log/redactor.js';
import { locateModel } from '../model/catalogue.js';
import { Commands } from '../mqtt/commands.js';
import { MqttConnection } from '../mqtt/connection.js';
import { EventSender } from '../mqtt/event-sender.js';
import { Events } from '../mqtt/events.js';
import { Publisher } from '../mqtt/publisher.js';
import type { Systemd } from '../service/systemd.js';
import { round } from '../statistics.js';
import { Store } from '../store/store.js';
import type { CameraReport, FromVision, VisionSetup } from '../vision/protocol.js';
import { usesNvmm, type ZeroCopyStatus } from '../vision/zero-copy.js';
import { CameraRecord } from './camera-record.js';
import { Supervisor } from './supervisor.js';
import { Triggers } from './triggers.js';

export interface DaemonOptions {
  settings: Settings;
  systemd: Systemd | null;
  log: Log;
  redactor: Redactor;
  /** Stores nothing. A demo would otherwise take the events that wait for the real broker. */
  forgetful?: boolean;
  onFatal(error: UserError): void;
}

/** The wiring: what the vision process reports becomes camera state, health and messages. */
export class Daemon {
  private readonly cameras: Map<string, CameraRecord>;
  private readonly connection: MqttConnection;
  private readonly publisher: Publisher;
  private readonly store: Store;
  readonly events: Events;
  private readonly commands: Commands;
  private readonly supervisor: Supervisor;
  private readonly engines: EngineKeeper;
  private readonly triggers: Triggers;
  private readonly health: HealthReporter;
  private readonly board: BoardMonitor;

  constructor(private readonly options: DaemonOptions) {
    const { settings, log, redactor, systemd, onFatal } = options;
    const mqtt = { settings: settings.mqtt, deviceId: settings.device_id, log };
    this.cameras = new Map(Object.entries(settings.cameras).map(([name, camera]) => [name, new CameraRecord(camera)]));
    this.connection = new MqttConnection({ ...mqtt, redactor });
    this.publisher = new Publisher({ ...mqtt, connection: this.connection });
    this.store = new Store({ stateDir: options.forgetful ? null : settings.state_dir, outbox: settings.outbox, log });
    this.events = new Events({ envelopes: this.publisher.envelopes, outbox: this.store.outbox, log });
    this.supervisor = new Supervisor({
      log,
      onFatal,
      redact: (text) => redactor.redact(text),
      setup: (signal) => this.visionSetup(signal),
      unattended: systemd !== null,
      onChecked: (supervision) =>
        systemd?.checked({
          supervision,
          cameras: [...this.cameras.values()].map(({ state }) => state),
          engine: this.engines.health(),
          brokerConnected: this.connection.connected,
        }),
      onMessage: (message) => this.onVisionMessage(message),
      onDown: (reason) => this.onVisionDown(reason),
    });
    this.engines = new EngineKeeper({
      log,
      adopt: (engine) => this.supervisor.send({ type: 'adopt', engine }),
      onHopeless: (error) => this.supervisor.abandon(error),
    });
    this.triggers = new Triggers(this.cameras, (camera, id) => this.supervisor.send({ type: 'trigger', camera, id }));
    this.commands = new Commands({
      ...mqtt,
      connection: this.connection,
      publisher: this.publisher,
      handlers: {
        trigger: (request) => this.triggers.handle(request),
        reset_baseline: () => this.health.resetBaseline(),
      },
    });
    this.health = new HealthReporter({
      settings,
      log,
      store: this.store.baselines,
      intervalS: settings.health.interval_s,
      cameras: this.cameras,
      sections: () => ({
        engine: this.engines.health(),
        vision: this.supervisor.report(),
        mqtt: this.publisher.counters(),
        commands: this.commands.counters(),
        outbox: this.store.outbox.counters(),
      }),
      troubles: (reading) => [
        ...cpuFallback(this.engines.fallback(), reading),
        ...storageTrouble(this.store.trouble, reading),
        ...duplicateId(this.connection.duplicateSuspicion, settings.device_id),
      ],
      restrain: (restraint) => this.supervisor.restrain(restraint),
      onChange: ({ type, finding }) => this.events.emit(type, { finding }),
      publish: (health) => this.publisher.health(health),
    });
    this.board = new BoardMonitor({
      root: settings.platform.root,
      stateDir: settings.state_dir,
      log,
      onReading: (reading) => void this.health.onReading(reading),
    });
  }

  start(): void {
    this.commands.start();
    this.connection.start();
    this.store.start();
    new EventSender(this.connection, this.store.outbox).start();
    for (const [name, { state }] of this.cameras) this.publisher.cameraStatus(name, state);
    this.supervisor.start();
    this.health.start();
    this.board.start();
  }

  async stop(): Promise<void> {
    this.health.stop();
    await Promise.all([this.supervisor.stop(), this.engines.stop(), this.connection.stop(), this.board.stop()]);
    await this.store.stop();
  }

  /** What the `health` topic would carry now. */
  currentHealth(): Health {
    return this.health.current();
  }

  private async visionSetup(signal: AbortSignal): Promise<VisionSetup> {
    const { settings, log } = this.options;
    const model = await locateModel(settings.model.path, settings.state_dir, log, signal);
    const engine = await this.engines.offer(model, settings, signal);
    // A file that has been played is not played again because the vision process crashed.
    const unfinished = [...this.cameras].filter(([, { state }]) => state !== 'ended');
    return {
      model,
      modelSettings: settings.model,
      engine,
      cameras: Object.fromEntries(unfinished.map(([name, record]) => [name, record.settingsForVision()])),
      wake: settings.latency.wake,
      stateDir: settings.state_dir,
    };
  }

  private onVisionMessage(message: FromVision): void {
    switch (message.type) {
      case 'result': {
        const { body, arrivalMs, triggers } = message;
        body.frame = this.cameras.get(body.camera)?.countResult(body.frame) ?? body.frame;
        this.publisher.detections(body, arrivalMs);
        this.triggers.answer(triggers, body);
        this.health.onResult(body, arrivalMs);
        break;
      }
      case 'heartbeat':
        this.health.vision.onHeartbeat(message);
        for (const [name, counters] of Object.entries(message.cameras))
          this.cameras.get(name)?.onHeartbeat(message, counters);
        break;
      case 'camera':
        if (this.setCamera(message.camera, message.report)) this.health.publish();
        break;
      case 'zero_copy':
        this.setZeroCopy(message.camera, message.status);
        break;
      case 'ready':
        this.engines.onReady(message.backend);
        this.health.onVisionReady(message);
        break;
      case 'refused':
        this.engines.onRefused(message.message);
        break;
      case 'log':
        this.options.log[message.level](message.message);
        break;
      case 'failed':
        // The supervisor reports it, once the process is down.
        break;
    }
  }

  private onVisionDown(reason: string): void {
    this.health.vision.onVisionGone();
    for (const [name, record] of this.cameras) {
      record.onVisionGone();
      if (record.state === 'ended') continue;
      this.setCamera(name, { state: 'lost', error: reason });
      // A bad surface can bring down any thread, or the GPU, so there is no telling that it was not to blame.
      if (usesNvmm(record.zeroCopy))
        this.setZeroCopy(name, { state: 'failed', reason: `while it was in use, ${reason}` });
    }
    this.health.publish();
  }

  private setZeroCopy(name: string, { state, reason }: ZeroCopyStatus): void {
    const { log, redactor } = this.options;
    const record = this.cameras.get(name);
    // A process that was told to copy does not know why.
    if (!record || (record.zeroCopy?.state === 'failed' && state === 'off')) return;
    record.zeroCopy = { state, reason: reason && redactor.redact(reason) };
    if (state === 'on') log.info(`camera ${name} gives its frames to the GPU without copying`);
    if (state === 'failed') log.warn(`camera ${name} copies its frames from now on, as zero-copy failed: ${reason}`);
  }

  /** Says whether the camera's state changed. */
  private setCamera(name: string, report: CameraReport): boolean {
    const safe = report.state === 'lost' ? { ...report, error: this.options.redactor.redact(report.error) } : report;
    const record = this.cameras.get(name);
    const [lostAtMs, nowMs] = [record?.lostAtMs ?? null, monotonicMs()];
    if (!record?.apply(safe, nowMs)) return false;
    if (safe.state === 'lost') this.events.emit('camera_lost', { camera: name, error: safe.error });
    if (safe.state === 'streaming' && lostAtMs !== null) {
      this.events.emit('camera_restored', { camera: name, lost_s: round((nowMs - lostAtMs) / 1000, 1) });
    }
    this.publisher.cameraStatus(name, report.state);
    if (report.state !== 'streaming') this.triggers.abandon(name, report.state);
    return true;
  }
}

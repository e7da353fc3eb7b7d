import { monotonicMs } from '../clock.js';
import type { CameraSettings } from '../config/settings.js';
import { allPaused } from '../health/state.js';
import type { Log } from '../log/log.js';
import type { Redactor } from '../log/redactor.js';
import type { Events } from '../mqtt/events.js';
import type { CameraState } from '../mqtt/payloads.js';
import type { Publisher } from '../mqtt/publisher.js';
import { round } from '../statistics.js';
import type { CameraReport, Heartbeat } from '../vision/protocol.js';
import { usesNvmm, type ZeroCopyStatus } from '../vision/zero-copy.js';
import { CameraRecord } from './camera-record.js';
import { Triggers } from './triggers.js';

export interface CamerasOptions {
  publisher: Publisher;
  events: Events;
  log: Log;
  redactor: Redactor;
  armTrigger(camera: string, id: number): void;
  onState(camera: string, state: CameraState): void;
  onRemoved(camera: string): void;
}

/** Which cameras there are, and what each change of their state sets off. */
export class Cameras {
  readonly records = new Map<string, CameraRecord>();
  readonly triggers: Triggers;

  constructor(private readonly options: CamerasOptions) {
    this.triggers = new Triggers(this.records, options.armTrigger);
  }

  /** `reopened` are the cameras whose pipelines are about to be built anew. While all are paused, so is a new one. */
  configure(wanted: Record<string, CameraSettings>, reopened: string[] = []): void {
    const { publisher, onRemoved } = this.options;
    const paused = allPaused(this.records);
    for (const name of this.records.keys()) {
      if (Object.hasOwn(wanted, name)) continue;
      this.records.delete(name);
      this.triggers.abandon(name, 'removed');
      onRemoved(name);
      publisher.removeCamera(name);
    }
    for (const [name, settings] of Object.entries(wanted)) {
      const record = this.records.get(name);
      if (!record) {
        this.records.set(name, new CameraRecord(settings));
        if (paused) this.setPaused(name, true);
        else publisher.cameraStatus(name, 'connecting');
        continue;
      }
      record.settings = settings;
      if (!reopened.includes(name)) continue;
      record.zeroCopy = null;
      this.setState(name, { state: 'connecting' });
    }
  }

  /** A file that has been played is not played again because the vision process was replaced, nor a pause ended. */
  forVision(): Record<string, CameraSettings> {
    return Object.fromEntries(this.open().map(([name, record]) => [name, record.settingsForVision()]));
  }

  /** Says whether the camera's state changed. */
  onReport(name: string, report: CameraReport): boolean {
    if (report.state === 'connecting') this.records.get(name)?.countAfresh();
    return this.setState(name, report);
  }

  /** Says whether the camera's state changed. The vision process has yet to be told. */
  setPaused(name: string, paused: boolean): boolean {
    const record = this.records.get(name);
    if (!record?.setPaused(paused)) return false;
    this.options.log.info(`camera ${name} is ${paused ? 'paused' : 'resumed'}`);
    this.announce(name, record.state);
    return true;
  }

  onHeartbeat(beat: Heartbeat): void {
    for (const [name, counters] of Object.entries(beat.cameras)) this.records.get(name)?.onHeartbeat(beat, counters);
  }

  onVisionDown(reason: string): void {
    for (const [name, record] of this.open()) {
      this.setState(name, { state: 'lost', error: reason });
      // A bad surface can bring down any thread, or the GPU, so there is no telling that it was not to blame.
      if (usesNvmm(record.zeroCopy))
        this.onZeroCopy(name, { state: 'failed', reason: `while it was in use, ${reason}` });
    }
  }

  onVisionReplaced(): void {
    for (const [name] of this.open()) this.setState(name, { state: 'connecting' });
  }

  onZeroCopy(name: string, { state, reason }: ZeroCopyStatus): void {
    const { log, redactor } = this.options;
    const record = this.records.get(name);
    // A process that was told to copy does not know why.
    if (!record || (record.zeroCopy?.state === 'failed' && state === 'off')) return;
    record.zeroCopy = { state, reason: reason && redactor.redact(reason) };
    if (state === 'on') log.info(`camera ${name} gives its frames to the GPU without copying`);
    if (state === 'failed') log.warn(`camera ${name} copies its frames from now on, as zero-copy failed: ${reason}`);
  }

  private open(): [string, CameraRecord][] {
    return [...this.records].filter(([, { state }]) => state !== 'ended' && state !== 'paused');
  }

  private setState(name: string, report: CameraReport): boolean {
    const { events, redactor } = this.options;
    const safe = report.state === 'lost' ? { ...report, error: redactor.redact(report.error) } : report;
    const [record, nowMs] = [this.records.get(name), monotonicMs()];
    if (!record?.apply(safe, nowMs)) return false;
    if (safe.state === 'lost' && record.unrestoredSinceMs === null) {
      events.emit('camera_lost', { camera: name, error: safe.error });
      record.unrestoredSinceMs = nowMs;
    }
    if (safe.state === 'streaming' && record.unrestoredSinceMs !== null) {
      events.emit('camera_restored', { camera: name, lost_s: round((nowMs - record.unrestoredSinceMs) / 1000, 1) });
      record.unrestoredSinceMs = null;
    }
    this.announce(name, report.state);
    return true;
  }

  private announce(name: string, state: CameraState): void {
    this.options.onState(name, state);
    this.options.publisher.cameraStatus(name, state);
    if (state !== 'streaming') this.triggers.abandon(name, state);
  }
}

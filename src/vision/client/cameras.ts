import type { Events } from '../../common/bus.js';
import type { Log } from '../../common/log/log.js';
import type { Redactor } from '../../common/log/redactor.js';
import { round } from '../../common/statistics.js';
import { monotonicMs } from '../../common/time.js';
import type { CameraState } from '../../common/types/cameras.js';
import { allPaused, type ZeroCopyStatus } from '../../common/types/cameras.js';
import type { CameraSettings } from '../../config/settings.js';
import { Triggers } from '../../control/trigger.js';
import type { Publisher } from '../../outputs/mqtt/publisher.js';
import type { Blindness } from '../capture/blind-check.js';
import { usesNvmm } from '../capture/zero-copy.js';
import type { CameraReport, FailedPart, Heartbeat } from '../protocol.js';
import { CameraRecord } from './camera-record.js';
import { CrashGuard } from './crash-guard.js';

export interface CamerasOptions {
  publisher: Publisher;
  events: Events;
  log: Log;
  redactor: Redactor;
  armTrigger(camera: string, id: number): void;
  onState(camera: string, state: CameraState): void;
  onBlind(camera: string, blind: boolean): void;
  onRemoved(camera: string): void;
  /** `forVision` has changed by itself. */
  onWanted(reopened: string[]): void;
}

/** Which cameras there are, and what each change of their state sets off. */
export class Cameras {
  readonly records = new Map<string, CameraRecord>();
  readonly triggers: Triggers;
  readonly crashGuard = new CrashGuard(() => this.options.onWanted([]));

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
      this.crashGuard.forget(name);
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
      this.crashGuard.forget(name);
      this.setState(name, { state: 'connecting' });
    }
  }

  /** A file that has been played is not played again because the vision process was replaced, nor a pause ended. */
  forVision(): Record<string, CameraSettings> {
    const allowed = this.open().filter(([name]) => !this.crashGuard.keepsClosed(name));
    return Object.fromEntries(allowed.map(([name, record]) => [name, record.settingsForVision()]));
  }

  /** Says whether the camera's state changed. */
  onReport(name: string, report: CameraReport): boolean {
    if (report.state === 'connecting') {
      this.records.get(name)?.countAfresh();
      this.setBlindness(name, null);
    }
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

  setBlindness(name: string, blindness: Blindness | null): void {
    const record = this.records.get(name);
    if (!record) return;
    record.blindness = blindness;
    this.options.onBlind(name, blindness !== null);
  }

  onHeartbeat(beat: Heartbeat): void {
    for (const [name, counters] of Object.entries(beat.cameras)) this.records.get(name)?.onHeartbeat(beat, counters);
  }

  onVisionDown(reason: string, part?: FailedPart): void {
    const suspect = this.crashGuard.suspect(part);
    const running = this.open().filter(([name]) => !this.crashGuard.keepsClosed(name));
    // A surface is touched by its camera's threads and by the frame loop. Copying is the milder remedy, so it comes first.
    const toCopy = running.filter(
      ([name, { zeroCopy }]) =>
        usesNvmm(zeroCopy) && (suspect === undefined ? part === 'frame_loop' : name === suspect),
    );
    for (const [name, record] of toCopy) this.suspendZeroCopy(name, record, reason);
    const names = this.open().map(([name]) => name);
    const quarantine = this.crashGuard.onFailure(toCopy.length > 0 ? undefined : suspect, names);
    for (const [name] of running) {
      if (name !== quarantine?.camera) this.setState(name, { state: 'lost', error: reason });
    }
    if (!quarantine) return;
    const error =
      `its source keeps crashing the vision process (${reason}), so it stays closed for ${quarantine.delayMs / 1000} s ` +
      'while the other cameras run; replace the file, or choose another stream or codec on the camera';
    this.options.log.error(`camera ${quarantine.camera} is lost: ${error}`);
    this.setState(quarantine.camera, { state: 'lost', error });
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

  /** A crash is no proof against zero-copy, so it is tried again later. */
  private suspendZeroCopy(name: string, record: CameraRecord, reason: string): void {
    this.onZeroCopy(name, { state: 'failed', reason: `while it was in use, ${reason}` });
    const failed = record.zeroCopy;
    const retry = (): void => {
      if (this.records.get(name)?.zeroCopy !== failed) return;
      record.zeroCopy = null;
      if (record.state === 'streaming') this.setState(name, { state: 'connecting' });
      this.options.onWanted([name]);
    };
    setTimeout(retry, record.zeroCopyBackoff.nextDelayMs()).unref();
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

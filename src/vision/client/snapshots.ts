import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../common/errors.js';
import type { Size } from '../../common/geometry.js';
import type { CameraState } from '../../common/types/cameras.js';
import type { TrackedBody, TrackedResult } from '../../common/types/detections.js';
import type { SnapshotCounters } from '../../common/types/health.js';
import type { Snapshot, SnapshotOptions } from '../../common/types/snapshots.js';
import { MAX_FRAME_SIDE } from '../../config/settings.js';
import { frameTimeoutMs } from '../capture/pipelines.js';
import type { SnapshotRequest, SnapshotResponse, ToVision } from '../protocol.js';
import type { CameraRecord } from './camera-record.js';
import { notStreaming } from './camera-record.js';

export interface SnapshotsOptions {
  cameras: ReadonlyMap<string, Pick<CameraRecord, 'state' | 'settings' | 'size'>>;
  send(message: ToVision): void;
}

export const MAX_WAITING_SNAPSHOTS = 256;
/** The vision process keeps one raw frame for each camera that has a request. */
export const MAX_KEPT_FRAMES = 8;
/** Beyond the camera's own time-out, so that a silent camera is reported as lost. */
const EXTRA_WAIT_MS = 10_000;

interface Caller {
  resolve(snapshot: Snapshot): void;
  reject(error: UserError): void;
  deadline: NodeJS.Timeout;
}

/** One request to the vision process, and the callers who share its JPEG. The result and the JPEG come in any order. */
interface Job {
  request: SnapshotRequest;
  callers: Set<Caller>;
  sent: boolean;
  body: TrackedBody | null;
  image: (Size & { jpeg: Buffer }) | null;
}

/** Gets JPEGs from the vision process. Callers who want the same image of a camera's next frame share one request. */
export class Snapshots {
  /** By id, oldest first. */
  private readonly jobs = new Map<number, Job>();
  private readonly counts: SnapshotCounters = { encoded: 0, waiting: 0, failed: 0, refused_busy: 0 };
  private lastId = 0;

  constructor(private readonly options: SnapshotsOptions) {}

  /** Always settles. It rejects with a UserError. */
  async take(
    camera: string,
    { annotated = false, maxWidth = MAX_FRAME_SIDE }: SnapshotOptions = {},
  ): Promise<Snapshot> {
    const record = this.options.cameras.get(camera);
    if (record?.state !== 'streaming') throw notStreaming(camera, record?.state ?? 'removed');
    if (this.counts.waiting >= MAX_WAITING_SNAPSHOTS) {
      this.counts.refused_busy++;
      throw new UserError('bad_request', `${MAX_WAITING_SNAPSHOTS} snapshots are already waiting`, 'ask less often');
    }
    const width = Math.floor(maxWidth);
    const wanted = {
      camera,
      annotated,
      maxWidth: width < (record.size?.width ?? MAX_FRAME_SIDE) ? width : MAX_FRAME_SIDE,
    };
    return new Promise((resolve, reject) => {
      const deadline = setTimeout(() => this.expire(caller), frameTimeoutMs(record.settings) + EXTRA_WAIT_MS).unref();
      const caller = { resolve, reject, deadline };
      this.counts.waiting++;
      this.jobFor(wanted).callers.add(caller);
      this.sendQueued();
    });
  }

  counters(): SnapshotCounters {
    return { ...this.counts };
  }

  onState(camera: string, state: CameraState | 'removed'): void {
    if (state === 'streaming') return;
    for (const job of this.jobs.values()) {
      if (job.request.camera === camera) this.fail(job, [...job.callers], notStreaming(camera, state));
    }
    this.sendQueued();
  }

  onResult({ snapshots, body }: Pick<TrackedResult, 'snapshots' | 'body'>): void {
    for (const id of snapshots) {
      const job = this.jobs.get(id);
      // The vision process may also be waiting with a request that has expired here.
      if (job?.request.annotated !== false) this.options.send({ type: 'tracks', id, body });
      if (!job) continue;
      job.body = body;
      this.finish(job);
    }
  }

  onResponse(response: SnapshotResponse, jpeg: Buffer): void {
    const job = this.jobs.get(response.id);
    if (!job) return;
    if ('error' in response) {
      const cause = `the snapshot of camera ${job.request.camera} cannot be encoded: ${response.error}`;
      this.fail(job, [...job.callers], new UserError('vision_failed', cause));
      this.sendQueued();
      return;
    }
    job.image = { jpeg, width: response.width, height: response.height };
    if (job.body || !response.inferred) this.finish(job);
  }

  private jobFor(wanted: Omit<SnapshotRequest, 'id'>): Job {
    for (const job of this.jobs.values()) {
      const { id: _, ...asked } = job.request;
      if (!job.body && !job.image && isDeepStrictEqual(asked, wanted)) return job;
    }
    const job: Job = {
      request: { ...wanted, id: ++this.lastId },
      callers: new Set(),
      sent: false,
      body: null,
      image: null,
    };
    this.jobs.set(job.request.id, job);
    return job;
  }

  /** In order, so that cameras take turns. */
  private sendQueued(): void {
    const jobs = [...this.jobs.values()];
    const cameras = new Set(jobs.filter(({ sent }) => sent).map(({ request }) => request.camera));
    for (const job of jobs.filter(({ sent }) => !sent)) {
      if (cameras.add(job.request.camera).size > MAX_KEPT_FRAMES) return;
      job.sent = true;
      this.options.send({ type: 'snapshot', ...job.request });
    }
  }

  private finish(job: Job): void {
    const { image, body } = job;
    if (!image) return;
    this.counts.encoded++;
    for (const caller of job.callers) this.settle(job, caller).resolve({ ...image, body });
    this.sendQueued();
  }

  private expire(caller: Caller): void {
    const job = [...this.jobs.values()].find(({ callers }) => callers.has(caller));
    if (!job) return;
    const cause = `camera ${job.request.camera} gave no snapshot in time, as the device is too busy`;
    this.fail(job, [caller], new UserError('vision_failed', cause, 'ask less often, or lower max_fps'));
    // Its frame may have been dropped with a result, so the callers who joined later need another.
    if (!job.body && !job.image) job.sent = false;
    this.sendQueued();
  }

  private fail(job: Job, callers: Caller[], error: UserError): void {
    this.counts.failed += callers.length;
    for (const caller of callers) this.settle(job, caller).reject(error);
  }

  private settle(job: Job, caller: Caller): Caller {
    clearTimeout(caller.deadline);
    this.counts.waiting--;
    job.callers.delete(caller);
    if (job.callers.size === 0) this.jobs.delete(job.request.id);
    return caller;
  }
}

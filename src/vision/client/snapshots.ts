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
import { type CameraRecord, notStreaming } from './camera-record.js';

interface SnapshotsOptions {
  cameras: ReadonlyMap<string, Pick<CameraRecord, 'state' | 'settings' | 'size'>>;
  send(message: ToVision): void;
}

export const MAX_WAITING_SNAPSHOTS = 256;
/** A request waits this much longer than the camera's own time-out, so that a silent camera is reported as lost. */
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
  body: TrackedBody | null;
  image: (Size & { jpeg: Buffer }) | null;
}

/** Gets JPEGs from the vision process. Callers who want the same image of a camera's next frame share one request. */
export class Snapshots {
  private readonly jobs = new Map<number, Job>();
  private readonly counts: SnapshotCounters = { encoded: 0, waiting: 0, failed: 0, refused_busy: 0 };
  private lastId = 0;

  constructor(private readonly options: SnapshotsOptions) {}

  /** Always settles. It rejects with a UserError. */
  async take(camera: string, options: SnapshotOptions = {}): Promise<Snapshot> {
    const record = this.options.cameras.get(camera);
    if (record?.state !== 'streaming') throw notStreaming(camera, record?.state ?? 'removed');
    if (this.counts.waiting >= MAX_WAITING_SNAPSHOTS) {
      this.counts.refused_busy++;
      throw new UserError('bad_request', `${MAX_WAITING_SNAPSHOTS} snapshots are already waiting`, 'ask less often');
    }
    // Frames are never scaled up, so all widths from the frame's own upwards share one request.
    const width = Math.floor(options.maxWidth ?? MAX_FRAME_SIDE);
    const maxWidth = width < (record.size?.width ?? MAX_FRAME_SIDE) ? width : MAX_FRAME_SIDE;
    const job = this.jobFor({ camera, annotated: options.annotated ?? false, maxWidth });
    return new Promise((resolve, reject) => {
      const deadline = setTimeout(() => this.expire(job, caller), frameTimeoutMs(record.settings) + EXTRA_WAIT_MS);
      const caller = { resolve, reject, deadline: deadline.unref() };
      this.counts.waiting++;
      job.callers.add(caller);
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
  }

  onResult({ snapshots, body }: Pick<TrackedResult, 'snapshots' | 'body'>): void {
    for (const id of snapshots) {
      const job = this.jobs.get(id);
      // The vision process also waits for the tracks of a request that has expired here.
      if (job?.request.annotated !== false) this.options.send({ type: 'tracks', id, body });
      if (!job) continue;
      // A repeated request can be served twice. The first JPEG belongs to the first result.
      job.body ??= body;
      this.finish(job);
    }
  }

  onResponse(response: SnapshotResponse, jpeg: Buffer): void {
    const job = this.jobs.get(response.id);
    if (!job || job.image) return;
    if ('error' in response) {
      const cause = `the snapshot of camera ${job.request.camera} cannot be encoded: ${response.error}`;
      this.fail(job, [...job.callers], new UserError('vision_failed', cause));
      return;
    }
    job.image = { jpeg, width: response.width, height: response.height };
    if (!response.inferred) job.body = null;
    if (job.body || !response.inferred) this.finish(job);
  }

  private jobFor(wanted: Omit<SnapshotRequest, 'id'>): Job {
    for (const job of this.jobs.values()) {
      if (!job.body && !job.image && isDeepStrictEqual(job.request, { ...wanted, id: job.request.id })) return job;
    }
    const job: Job = { request: { ...wanted, id: ++this.lastId }, callers: new Set(), body: null, image: null };
    this.jobs.set(job.request.id, job);
    this.options.send({ type: 'snapshot', ...job.request });
    return job;
  }

  private finish(job: Job): void {
    const { image, body } = job;
    if (!image) return;
    this.counts.encoded++;
    for (const caller of job.callers) this.remove(job, caller).resolve({ ...image, body });
  }

  private expire(job: Job, caller: Caller): void {
    const cause = `camera ${job.request.camera} gave no snapshot in time, as the device is too busy`;
    this.fail(job, [caller], new UserError('vision_failed', cause, 'ask less often, or lower max_fps'));
    // Its frame may have been dropped with a result, so the callers who joined later need another.
    if (job.callers.size > 0 && !job.body && !job.image) this.options.send({ type: 'snapshot', ...job.request });
  }

  private fail(job: Job, callers: Caller[], error: UserError): void {
    this.counts.failed += callers.length;
    for (const caller of callers) this.remove(job, caller).reject(error);
  }

  private remove(job: Job, caller: Caller): Caller {
    clearTimeout(caller.deadline);
    this.counts.waiting--;
    job.callers.delete(caller);
    if (job.callers.size === 0) this.jobs.delete(job.request.id);
    return caller;
  }
}

import { UserError } from '../../common/errors.js';
import type { Size } from '../../common/geometry.js';
import type { CameraState } from '../../common/types/cameras.js';
import type { TrackedBody } from '../../common/types/detections.js';
import type { SnapshotCounters } from '../../common/types/health.js';
import { notOneOf, notStreaming } from '../../control/choices.js';
import { silenceLimitMs } from '../capture/pipelines.js';
import { overlay } from '../images/overlay.js';
import type { StillOrder } from '../protocol.js';
import type { CameraRecord } from './camera-record.js';

export interface SnapshotOptions {
  annotated?: boolean | undefined;
  /** A wider picture is scaled down to this. */
  maxWidth?: number | undefined;
}

export interface Snapshot extends Size {
  /** Shared with all who asked for the same picture. */
  jpeg: Buffer;
  /** The result of this very frame, in the camera's own pixels. Null for a frame that was not inferred. */
  body: TrackedBody | null;
}

export interface SnapshotsOptions {
  cameras: ReadonlyMap<string, Pick<CameraRecord, 'state' | 'settings'>>;
  send(order: StillOrder): void;
}

export const MAX_WAITING_SNAPSHOTS = 256;
/** Each is the size of a raw frame. */
export const MAX_KEPT_FRAMES = 8;
/** Beyond the camera's own time-out, so that a silent camera is reported as lost. */
const EXTRA_WAIT_MS = 10_000;

interface Request extends SnapshotOptions {
  resolve(snapshot: Snapshot): void;
  reject(error: UserError): void;
  deadline: NodeJS.Timeout;
}

/** One frame of a camera, from the order to keep it to the last JPEG that is made of it. */
interface Round {
  camera: string;
  /** Of the order whose answer is awaited. */
  orderId: number;
  /** Those who asked before the frame came. */
  requests: Set<Request>;
  frame: { size: Size; body: TrackedBody | null } | null;
  /** The picture that is being encoded, and those who get it. */
  encoding: { size: Size; requests: Request[] } | null;
}

function scaledDown({ width, height }: Size, maxWidth = width): Size {
  const scaled = Math.max(1, Math.min(width, Math.floor(maxWidth)));
  return { width: scaled, height: Math.max(1, Math.round((height * scaled) / width)) };
}

/** Gets JPEGs from the vision process. Requests for a camera share its next frame, and a JPEG if they want the same. */
export class Snapshots {
  private readonly rounds = new Map<string, Round>();
  /** By camera, in the order of their turns. */
  private readonly queued = new Map<string, Set<Request>>();
  private readonly counts: SnapshotCounters = { encoded: 0, waiting: 0, failed: 0, refused_busy: 0 };
  private lastOrderId = 0;

  constructor(private readonly options: SnapshotsOptions) {}

  /** Always settles. It rejects with a UserError. */
  async take(camera: string, options: SnapshotOptions = {}): Promise<Snapshot> {
    const record = this.options.cameras.get(camera);
    if (!record) throw notOneOf('camera', this.options.cameras.keys());
    if (record.state !== 'streaming') throw notStreaming(camera, record.state);
    if (this.counts.waiting >= MAX_WAITING_SNAPSHOTS) {
      this.counts.refused_busy++;
      throw new UserError('vision_failed', `${MAX_WAITING_SNAPSHOTS} snapshots are already waiting`, `ask less often`);
    }
    return new Promise((resolve, reject) => {
      const limitMs = silenceLimitMs(record.settings) + EXTRA_WAIT_MS;
      const deadline = setTimeout(() => this.expire(camera, request), limitMs).unref();
      const request = { ...options, resolve, reject, deadline };
      const round = this.rounds.get(camera);
      this.counts.waiting++;
      if (round && !round.frame) round.requests.add(request);
      else this.queued.set(camera, (this.queued.get(camera) ?? new Set()).add(request));
      this.startRounds();
    });
  }

  counters(): SnapshotCounters {
    return { ...this.counts };
  }

  onState(camera: string, state: CameraState | 'removed'): void {
    if (state === 'streaming') return;
    const round = this.rounds.get(camera);
    this.fail([...(round?.requests ?? []), ...(this.queued.get(camera) ?? [])], notStreaming(camera, state));
    this.queued.delete(camera);
    if (round) this.finish(round);
  }

  onStill(orderId: number, size: Size, body: TrackedBody | null): void {
    const round = this.roundOf(orderId);
    if (!round) return;
    round.frame = { size, body };
    this.encodeNext(round);
  }

  onJpeg(orderId: number, jpeg: Buffer): void {
    this.endEncoding(orderId, (requests, size, { frame }) => {
      this.counts.encoded++;
      for (const request of requests) this.settle(request).resolve({ jpeg, ...size, body: frame?.body ?? null });
    });
  }

  onFailure(orderId: number, reason: string): void {
    this.endEncoding(orderId, (requests, _size, { camera }) =>
      this.fail(
        requests,
        new UserError('vision_failed', `the picture of camera ${camera} cannot be encoded: ${reason}`),
      ),
    );
  }

  private startRounds(): void {
    for (const [camera, requests] of this.queued) {
      if (this.rounds.size >= MAX_KEPT_FRAMES) return;
      if (this.rounds.has(camera)) continue;
      this.queued.delete(camera);
      const id = this.nextOrderId();
      this.rounds.set(camera, { camera, orderId: id, requests, frame: null, encoding: null });
      this.options.send({ type: 'still', step: 'keep', camera, id });
    }
  }

  private encodeNext(round: Round): void {
    const { camera, frame, requests } = round;
    const [first] = requests;
    if (!first || !frame) {
      this.finish(round);
      return;
    }
    const size = scaledDown(frame.size, first.maxWidth);
    const wantsTheSame = ({ annotated, maxWidth }: Request): boolean =>
      !annotated === !first.annotated && scaledDown(frame.size, maxWidth).width === size.width;
    round.encoding = { size, requests: [...requests].filter(wantsTheSame) };
    round.orderId = this.nextOrderId();
    const svg = first.annotated ? overlay(size, frame.body, this.options.cameras.get(camera)?.settings) : null;
    this.options.send({ type: 'still', step: 'encode', camera, id: round.orderId, size, overlay: svg });
  }

  private endEncoding(orderId: number, answer: (requests: Request[], size: Size, round: Round) => void): void {
    const round = this.roundOf(orderId);
    if (!round?.encoding) return;
    const stillWaiting = round.encoding.requests.filter((request) => round.requests.delete(request));
    answer(stillWaiting, round.encoding.size, round);
    this.encodeNext(round);
  }

  private expire(camera: string, request: Request): void {
    const advice = 'the device is too busy; ask less often, or lower max_fps';
    this.fail([request], new UserError('vision_failed', `camera ${camera} gave no snapshot in time, as ${advice}`));
    const [round, queued] = [this.rounds.get(camera), this.queued.get(camera)];
    if (queued?.delete(request) && queued.size === 0) this.queued.delete(camera);
    if (!round?.requests.delete(request)) return;
    // The result that had the frame may have been dropped, so those who came later start afresh.
    if (!round.frame && round.requests.size > 0) this.queued.set(camera, round.requests);
    if (!round.frame || round.requests.size === 0) this.finish(round);
  }

  private finish({ camera }: Round): void {
    this.rounds.delete(camera);
    this.options.send({ type: 'still', step: 'release', camera });
    this.startRounds();
  }

  private fail(requests: Request[], error: UserError): void {
    this.counts.failed += requests.length;
    for (const request of requests) this.settle(request).reject(error);
  }

  private settle(request: Request): Request {
    clearTimeout(request.deadline);
    this.counts.waiting--;
    return request;
  }

  private roundOf(orderId: number): Round | undefined {
    return [...this.rounds.values()].find((round) => round.orderId === orderId);
  }

  private nextOrderId(): number {
    this.lastOrderId = (this.lastOrderId + 1) % 2 ** 32;
    return this.lastOrderId;
  }
}

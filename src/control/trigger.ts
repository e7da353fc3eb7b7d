import type { Bus } from '../common/bus.js';
import { UserError } from '../common/errors.js';
import type { CameraState } from '../common/types/cameras.js';
import type { DetectionsBody } from '../common/types/detections.js';
import { frameTimeoutMs } from '../vision/capture/pipelines.js';
import { type CameraRecord, type CameraRecords, notStreaming } from '../vision/client/camera-record.js';
import type { VisionClient } from '../vision/client/vision-client.js';
import { notOneOf } from './request-fields.js';

interface PendingTrigger {
  camera: string;
  resolve(body: DetectionsBody): void;
  reject(error: UserError): void;
  deadline: NodeJS.Timeout;
}

/** Beyond the camera's own time-out, so that a silent camera is reported as lost. */
const EXTRA_WAIT_MS = 2000;

/** Pairs each trigger command with the result that answers it. The limit on commands in progress bounds their number. */
export class Triggers {
  private readonly pending = new Map<number, PendingTrigger>();
  private nextId = 0;
  private readonly cameras: CameraRecords;

  constructor(
    private readonly vision: VisionClient,
    bus: Bus,
  ) {
    this.cameras = vision.cameras.records;
    bus.on('result', ({ triggers, body }) => {
      for (const id of triggers) this.take(id)?.resolve(body);
    });
    bus.on('cameraState', (camera, state) => state === 'streaming' || this.rejectAll(camera, state));
  }

  async handle(request: Record<string, unknown>): Promise<DetectionsBody> {
    const [camera, record] = this.choose(request.camera);
    if (record.state !== 'streaming') throw notStreaming(camera, record.state);
    const id = this.nextId;
    this.nextId = (id + 1) % 2 ** 32;
    this.vision.supervisor.send({ type: 'trigger', camera, id });
    return new Promise((resolve, reject) => {
      const late = new UserError(
        'vision_failed',
        `camera ${camera} gave no result in time, as the detector is overloaded`,
        'send fewer triggers, or lower the max_fps of other cameras',
      );
      const deadline = setTimeout(() => this.take(id)?.reject(late), frameTimeoutMs(record.settings) + EXTRA_WAIT_MS);
      this.pending.set(id, { camera, resolve, reject, deadline: deadline.unref() });
    });
  }

  private rejectAll(camera: string, state: CameraState | 'removed'): void {
    for (const [id, pending] of this.pending) {
      if (pending.camera === camera) this.take(id)?.reject(notStreaming(camera, state));
    }
  }

  private choose(requested: unknown): [string, CameraRecord] {
    const triggered = [...this.cameras].filter(([, record]) => record.settings.mode === 'trigger');
    const chosen = triggered.find(
      ([name]) => name === requested || (requested === undefined && triggered.length === 1),
    );
    if (chosen) return chosen;
    if (typeof requested === 'string' && this.cameras.has(requested)) {
      throw new UserError('bad_request', `camera ${requested} infers on every frame`, 'set its mode to trigger');
    }
    if (triggered.length === 0)
      throw new UserError('bad_request', 'no camera waits for triggers', "set a camera's mode to trigger");
    throw notOneOf(
      'camera',
      triggered.map(([name]) => name),
    );
  }

  private take(id: number): PendingTrigger | undefined {
    const pending = this.pending.get(id);
    clearTimeout(pending?.deadline);
    this.pending.delete(id);
    return pending;
  }
}

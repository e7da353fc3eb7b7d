import { messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { monotonicMs } from '../../common/time.js';
import type { SnapshotReply } from '../../common/types/commands.js';
import type { SceneEvent } from '../../common/types/events.js';
import type { SnapshotTopicCounters } from '../../common/types/health.js';
import { MAX_FRAME_SIDE, MIN_SNAPSHOT_WIDTH, type MqttSettings } from '../../config/settings.js';
import { chooseOne } from '../../control/choices.js';
import type { CameraRecord } from '../../vision/client/camera-record.js';
import type { Snapshot, Snapshots } from '../../vision/client/snapshots.js';
import type { MqttConnection } from './connection.js';

export interface SnapshotTopicsOptions {
  snapshots: Pick<Snapshots, 'take'>;
  cameras: ReadonlyMap<string, Pick<CameraRecord, 'state' | 'settings'>>;
  connection: Pick<MqttConnection, 'connected' | 'send' | 'maxPayloadBytes'>;
  log: Log;
  maxWidth(): MqttSettings['snapshot_max_width'];
}

/** Under MQTT 3.1.1 a broker hangs up on a message over its limit, and 1 MiB is a common one. */
export const MAX_SNAPSHOT_BYTES = 1_000_000;
/** A smaller picture of the same scene has more detail in each pixel. */
const SHRINK_MARGIN = 0.8;

function topicOf(camera: string): string {
  return `cameras/${camera}/snapshot`;
}

/** Publishes JPEGs on `cameras/NAME/snapshot`, for the `snapshot` command and for events. */
export class SnapshotTopics {
  private readonly counts: SnapshotTopicCounters = { published: 0, dropped: 0, skipped_events: 0 };
  /** Requests that share a picture share its message too. */
  private readonly wasSent = new WeakMap<Buffer, boolean>();
  private readonly lastForEventMs = new WeakMap<object, number>();

  constructor(private readonly options: SnapshotTopicsOptions) {}

  /** The `snapshot` command. */
  async handle(request: Record<string, unknown>): Promise<SnapshotReply> {
    const camera = chooseOne('camera', request.camera, [...this.options.cameras.keys()]);
    const { annotated = false, max_width = MAX_FRAME_SIDE } = request;
    if (typeof annotated !== 'boolean')
      throw new UserError('bad_request', 'set "annotated" to true or false, without quotes');
    if (typeof max_width !== 'number' || !Number.isInteger(max_width) || max_width < MIN_SNAPSHOT_WIDTH) {
      throw new UserError(
        'bad_request',
        `set "max_width" to a whole number of pixels from ${MIN_SNAPSHOT_WIDTH} up, without quotes`,
      );
    }
    const { jpeg, width, height, body } = await this.publish(camera, annotated, max_width);
    return { camera, annotated, width, height, bytes: jpeg.length, result: body };
  }

  onEvent({ camera, type }: SceneEvent): void {
    const record = this.options.cameras.get(camera);
    // Objects leave their zones when a camera is lost, and there is no picture of that.
    if (record?.state !== 'streaming' || !record.settings.snapshot_on?.includes(type)) return;
    const [nowMs, lastMs] = [monotonicMs(), this.lastForEventMs.get(record)];
    if (lastMs !== undefined && nowMs - lastMs < 1000 * record.settings.snapshot_interval_s) {
      this.counts.skipped_events++;
      return;
    }
    this.lastForEventMs.set(record, nowMs);
    this.publish(camera, true, MAX_FRAME_SIDE).catch((error) =>
      this.options.log.debug(`no snapshot for a ${type} event: ${messageOf(error)}`),
    );
  }

  counters(): SnapshotTopicCounters {
    return { ...this.counts };
  }

  private async publish(camera: string, annotated: boolean, askedWidth: number): Promise<Snapshot> {
    const { snapshots, connection } = this.options;
    if (!connection.connected) {
      this.counts.dropped++;
      throw new UserError('bad_request', 'the broker is away');
    }
    const limit = this.options.maxWidth();
    let maxWidth = limit === 'full' ? askedWidth : Math.min(askedWidth, limit);
    const maxBytes = Math.min(MAX_SNAPSHOT_BYTES, connection.maxPayloadBytes(topicOf(camera)));
    for (;;) {
      const snapshot = await snapshots.take(camera, { annotated, maxWidth });
      if (snapshot.jpeg.length <= maxBytes || maxWidth <= MIN_SNAPSHOT_WIDTH) {
        this.send(camera, snapshot.jpeg);
        return snapshot;
      }
      const scale = SHRINK_MARGIN * Math.sqrt(maxBytes / snapshot.jpeg.length);
      maxWidth = Math.max(MIN_SNAPSHOT_WIDTH, scale * Math.min(maxWidth, snapshot.width));
    }
  }

  private send(camera: string, jpeg: Buffer): void {
    if (!this.wasSent.has(jpeg)) {
      const sent = this.options.connection.send(topicOf(camera), jpeg);
      this.wasSent.set(jpeg, sent);
      this.counts[sent ? 'published' : 'dropped']++;
    }
    if (this.wasSent.get(jpeg)) return;
    throw new UserError(
      'bad_request',
      `the picture of ${jpeg.length} bytes was dropped, as the broker is slow or takes no message so large`,
      'ask less often, or set a smaller "max_width"',
    );
  }
}

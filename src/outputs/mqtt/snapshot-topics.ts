import { messageOf, UserError } from '../../common/errors.js';
import { monotonicMs } from '../../common/time.js';
import type { CameraState } from '../../common/types/cameras.js';
import type { CommandTransport } from '../../common/types/commands.js';
import type { EventBody } from '../../common/types/events.js';
import type { SnapshotTopicCounters } from '../../common/types/health.js';
import type { Snapshot, SnapshotOptions } from '../../common/types/snapshots.js';
import { MAX_FRAME_SIDE, MIN_SNAPSHOT_WIDTH } from '../../config/settings.js';
import type { OutputContext } from '../output.js';
import type { MqttConnection } from './connection.js';

interface SnapshotTopicsOptions extends Pick<OutputContext, 'settings' | 'snapshot' | 'log'> {
  connection: Pick<MqttConnection, 'connected' | 'send' | 'maxPayloadBytes'>;
}

/** Under MQTT 3.1.1 a broker hangs up on a message over its limit, and 1 MiB is a common one. */
export const MAX_SNAPSHOT_BYTES = 1_000_000;
/** A scaled-down JPEG takes more bytes per pixel, so it is scaled a little further. */
const SHRINK_MARGIN = 0.8;

function topicOf(camera: string): string {
  return `cameras/${camera}/snapshot`;
}

/** Publishes JPEGs on `cameras/NAME/snapshot`, for the `snapshot` command and for events. */
export class SnapshotTopics implements CommandTransport {
  private readonly counts: SnapshotTopicCounters = { published: 0, dropped: 0, skipped_events: 0 };
  /** Requests that share a JPEG also share one message. */
  private readonly wasSent = new WeakMap<Buffer, boolean>();
  private readonly streaming = new Set<string>();
  private readonly lastForEventMs = new Map<string, number>();

  constructor(private readonly options: SnapshotTopicsOptions) {}

  onCameraState(camera: string, state: CameraState | 'removed'): void {
    if (state === 'streaming') this.streaming.add(camera);
    else this.streaming.delete(camera);
    if (state === 'removed') this.lastForEventMs.delete(camera);
  }

  onEvent(event: EventBody): void {
    // Objects also leave their zones when a camera is lost or after a restart, and no frame shows that.
    if (!('track' in event) || 'entered_run' in event || !this.streaming.has(event.camera)) return;
    const { camera, type } = event;
    const settings = this.options.settings().cameras[camera];
    if (!settings?.snapshot_on?.includes(type)) return;
    const [nowMs, lastMs] = [monotonicMs(), this.lastForEventMs.get(camera)];
    if (lastMs !== undefined && nowMs - lastMs < 1000 * settings.snapshot_interval_s) {
      this.counts.skipped_events++;
      return;
    }
    this.lastForEventMs.set(camera, nowMs);
    this.sendSnapshot(camera, { annotated: true, maxWidth: MAX_FRAME_SIDE }).catch((error) =>
      this.options.log.debug(`no snapshot for a ${type} event: ${messageOf(error)}`),
    );
  }

  counters(): SnapshotTopicCounters {
    return { ...this.counts };
  }

  async sendSnapshot(
    camera: string,
    { annotated, maxWidth: requestedWidth = MAX_FRAME_SIDE }: SnapshotOptions,
  ): Promise<Snapshot> {
    const { connection } = this.options;
    if (!connection.connected) {
      this.counts.dropped++;
      throw new UserError('failed', 'the broker is unreachable');
    }
    const limit = this.options.settings().mqtt.snapshot_max_width;
    let maxWidth = limit === 'full' ? requestedWidth : Math.min(requestedWidth, limit);
    const maxBytes = Math.min(MAX_SNAPSHOT_BYTES, connection.maxPayloadBytes(topicOf(camera)));
    for (;;) {
      const snapshot = await this.options.snapshot(camera, { annotated, maxWidth });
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
      'failed',
      `the snapshot of ${jpeg.length} bytes was dropped, as the broker is slow or does not accept a message of that size`,
      'ask less often, or set a smaller "max_width"',
    );
  }
}

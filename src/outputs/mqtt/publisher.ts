import { isDeepStrictEqual } from 'node:util';
import type { Envelopes } from '../../common/envelope.js';
import { monotonicMs } from '../../common/time.js';
import type { CameraState } from '../../common/types/cameras.js';
import type { CountsBody, DetectionsBody } from '../../common/types/detections.js';
import type { PublisherCounters } from '../../common/types/health.js';
import type { MqttSettings } from '../../config/settings.js';
import type { MqttConnection } from './connection.js';
import { ChangeFeed, type DetectionFeed, LiveFeed } from './detection-feeds.js';
import { ReplyQueue } from './reply-queue.js';
import { RetainedTopics } from './retained-topics.js';
import type { IncomingMessage } from './session.js';

/** `status` is cleared last, because it is by `status` that a removed camera is found again. */
const RETAINED_FOR_A_CAMERA = ['counts', 'status'];
/** Far above any real device's. What a broker holds beyond it is cleared at a later connect. */
const MAX_RETAINED_TOPICS = 2048;

export interface PublisherOptions {
  connection: MqttConnection;
  settings: MqttSettings;
  envelopes: Envelopes;
}

/** What the daemon publishes: each topic with its envelope and its rule for when the broker is away. */
export class Publisher {
  private readonly retained: RetainedTopics;
  private readonly replies: ReplyQueue;
  private readonly feeds = new Map<string, DetectionFeed>();
  private droppedByClosedFeeds = 0;

  constructor(private options: PublisherOptions) {
    const { connection } = options;
    this.retained = new RetainedTopics(connection);
    this.replies = new ReplyQueue(connection);

    connection.on('connect', () => {
      this.retained.resendAll();
      for (const feed of this.feeds.values()) feed.onConnect();
    });
    connection.on('room', () => {
      this.retained.flush();
      this.replies.flush();
      for (const feed of this.feeds.values()) feed.onRoom();
    });
    connection.on('disconnect', () => this.replies.flush());
    // The broker knows best what it retains: this finds the cameras of earlier runs, whatever became of the disk.
    connection.on('message', (message) => this.clearIfRemoved(message));
    connection.subscribe('cameras/+/status');
  }

  /** Applies new thinning settings, or a new device id. */
  reconfigure({ settings, deviceId }: { settings: MqttSettings; deviceId: string }): void {
    const { envelopes } = this.options;
    const before = [this.options.settings, envelopes.deviceId];
    this.options = { ...this.options, settings };
    envelopes.deviceId = deviceId;
    // A new feed would repeat the last change, and lose one that it holds back.
    if (isDeepStrictEqual(before, [settings, deviceId])) return;
    for (const camera of this.feeds.keys()) this.closeFeed(camera);
  }

  /** Clears the camera's retained topics, now or when the broker is back. */
  removeCamera(camera: string): void {
    this.closeFeed(camera);
    for (const leaf of RETAINED_FOR_A_CAMERA) this.retained.clear(`cameras/${camera}/${leaf}`);
  }

  /** `arrivalMs` is when the frame arrived, on the monotonic clock. */
  detections(body: DetectionsBody, arrivalMs: number): void {
    if (this.options.settings.detections === 'off') return;
    (this.feeds.get(body.camera) ?? this.openFeed(body.camera)).publish({ body, arrivalMs });
  }

  cameraStatus(camera: string, state: CameraState): void {
    this.retained.set(`cameras/${camera}/status`, state);
  }

  counts(body: CountsBody): void {
    const topic = `cameras/${body.camera}/counts`;
    this.retained.set(topic, this.wrap(topic, body));
  }

  health(body: object): void {
    this.retained.set('health', this.wrap('health', body));
  }

  resendStates(): void {
    this.retained.resendAll();
  }

  reply(command: string, body: object): void {
    const topic = `replies/${command}`;
    this.replies.add(topic, this.wrap(topic, body));
  }

  counters(): PublisherCounters {
    return {
      connected: this.options.connection.connected,
      dropped_detections: [...this.feeds.values()].reduce((sum, feed) => sum + feed.dropped, this.droppedByClosedFeeds),
      dropped_replies: this.replies.dropped,
      dropped_states: this.retained.dropped,
    };
  }

  private clearIfRemoved({ topic, payload, retained }: IncomingMessage): void {
    const [, camera] = /^cameras\/([^/]+)\/status$/.exec(topic) ?? [];
    if (camera === undefined || !retained || payload.length === 0 || this.retained.has(topic)) return;
    if (this.retained.size < MAX_RETAINED_TOPICS) this.removeCamera(camera);
  }

  private closeFeed(camera: string): void {
    const feed = this.feeds.get(camera);
    feed?.close();
    this.droppedByClosedFeeds += feed?.dropped ?? 0;
    this.feeds.delete(camera);
  }

  private openFeed(camera: string): DetectionFeed {
    const { connection, settings } = this.options;
    const Feed = settings.detections === 'changes' ? ChangeFeed : LiveFeed;
    const feed = new Feed({
      connection,
      envelopes: this.options.envelopes,
      topic: `cameras/${camera}/detections`,
      // An equal share for each camera: left to the connection, the one whose frames come last would lose them all.
      maxHz: () =>
        Math.min(settings.detections_max_hz ?? Number.POSITIVE_INFINITY, connection.maxDetectionsHz / this.feeds.size),
    });
    this.feeds.set(camera, feed);
    return feed;
  }

  private wrap(topic: string, body: object): string {
    const envelope = this.options.envelopes.next(topic, monotonicMs());
    // Twice: its fields come first, and the body cannot replace them.
    return JSON.stringify({ ...envelope, ...body, ...envelope });
  }
}

import type { Envelopes } from '../../common/envelope.js';
import { monotonicMs } from '../../common/time.js';
import type { MqttConnection } from './connection.js';
import { AllFrames, ChangedFrames, type Frame } from './rate-limit.js';

export interface FeedOptions {
  connection: MqttConnection;
  envelopes: Envelopes;
  topic: string;
  maxHz: () => number;
}

/** One camera's detections topic. */
export interface DetectionFeed {
  /** Messages that took a sequence number and were never sent. */
  readonly dropped: number;
  publish(frame: Frame): void;
  onConnect(): void;
  onRoom(): void;
  /** Nothing is sent after this. */
  close(): void;
}

function serialise({ envelopes, topic }: FeedOptions, { body, arrivalMs }: Frame): string {
  return JSON.stringify(Object.assign(envelopes.next(topic, arrivalMs), body));
}

/** `mqtt.detections: all`. Nothing is kept, because the next frame says more than a late one. */
export class LiveFeed implements DetectionFeed {
  dropped = 0;
  private readonly thinning: AllFrames;

  constructor(private readonly options: FeedOptions) {
    this.thinning = new AllFrames(options.maxHz);
  }

  publish(frame: Frame): void {
    const { connection, topic } = this.options;
    if (this.thinning.passes(frame) && !connection.send(topic, serialise(this.options, frame))) this.dropped++;
  }

  onConnect(): void {}

  onRoom(): void {}

  close(): void {}
}

/** `mqtt.detections: changes`. The next change may be hours away, so the latest one waits for the broker. */
export class ChangeFeed implements DetectionFeed {
  dropped = 0;
  private readonly thinning: ChangedFrames;
  private unsent: string | null = null;
  private releaseTimer: NodeJS.Timeout | null = null;

  constructor(private readonly options: FeedOptions) {
    this.thinning = new ChangedFrames(options.maxHz);
  }

  publish(frame: Frame): void {
    this.pass(this.thinning.offer(frame));
  }

  onConnect(): void {
    // At QoS 0 the last change may have gone into a connection that was already dead.
    if (this.unsent === null) this.thinning.forget();
    this.onRoom();
  }

  onRoom(): void {
    if (this.unsent !== null && this.options.connection.send(this.options.topic, this.unsent)) this.unsent = null;
  }

  close(): void {
    clearTimeout(this.releaseTimer ?? undefined);
    if (this.unsent !== null) this.dropped++;
  }

  private pass(frame: Frame | null): void {
    if (frame) {
      if (this.unsent !== null) this.dropped++;
      this.unsent = serialise(this.options, frame);
      this.onRoom();
    }
    this.scheduleRelease();
  }

  // A held change cannot wait for the next frame: the camera may have sent its last.
  private scheduleRelease(): void {
    const dueMs = this.thinning.heldUntilMs;
    if (dueMs === null || this.releaseTimer) return;
    const release = (): void => {
      this.releaseTimer = null;
      this.pass(this.thinning.release(monotonicMs()));
    };
    this.releaseTimer = setTimeout(release, Math.max(1, dueMs - monotonicMs())).unref();
  }
}

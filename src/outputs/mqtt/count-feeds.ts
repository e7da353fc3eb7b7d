import { monotonicMs } from '../../common/time.js';
import type { CountsBody } from '../../common/types/detections.js';

export interface CountFeedsOptions {
  /** Undefined for a camera that has gone. */
  countsOf(camera: string): CountsBody | undefined;
  publish(counts: CountsBody): void;
  maxHz(): number;
}

interface Feed {
  published: string | null;
  publishedMs: number;
  timer: NodeJS.Timeout | null;
}

/** Publishes each camera's counts when they change. A change that comes too soon waits, and a later one replaces it. */
export class CountFeeds {
  private readonly feeds = new Map<string, Feed>();
  private started = false;

  constructor(private readonly options: CountFeedsOptions) {}

  /** Until then nothing is published, so that an ordinary start never shows the totals as unknown. */
  start(): void {
    this.started = true;
    this.republish();
  }

  onChange(camera: string, urgent: boolean): void {
    const feed = this.feeds.get(camera) ?? { published: null, publishedMs: Number.NEGATIVE_INFINITY, timer: null };
    this.feeds.set(camera, feed);
    if (!this.started) return;
    if (urgent) this.publish(camera, feed);
    if (urgent || feed.timer) return;
    const waitMs = Math.max(0, feed.publishedMs + 1000 / this.options.maxHz() - monotonicMs());
    // Never within this call: the frame's detections go first.
    feed.timer = setTimeout(() => this.publish(camera, feed), waitMs).unref();
  }

  /** For a new device id, which the envelope carries. */
  republish(): void {
    for (const [camera, feed] of this.feeds) {
      feed.published = null;
      this.onChange(camera, true);
    }
  }

  private publish(camera: string, feed: Feed): void {
    clearTimeout(feed.timer ?? undefined);
    feed.timer = null;
    const counts = this.options.countsOf(camera);
    if (!counts) {
      this.feeds.delete(camera);
      return;
    }
    const text = JSON.stringify(counts);
    if (text === feed.published) return;
    feed.published = text;
    feed.publishedMs = monotonicMs();
    this.options.publish(counts);
  }
}

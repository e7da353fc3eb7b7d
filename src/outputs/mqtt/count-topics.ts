import { monotonicMs } from '../../common/time.js';
import type { CountsBody } from '../../common/types/detections.js';

interface CountTopicsOptions {
  /** Returns undefined for a camera that has been removed. */
  countsOf(camera: string): CountsBody | undefined;
  publish(counts: CountsBody): void;
  maxHz(): number;
}

interface TopicState {
  published: string | null;
  publishedMs: number;
  timer: NodeJS.Timeout | null;
}

/** Publishes each camera's counts when they change. A change that comes too soon waits, and a later one replaces it. */
export class CountTopics {
  private readonly topics = new Map<string, TopicState>();
  private started = false;

  constructor(private readonly options: CountTopicsOptions) {}

  /** Nothing is published before this, so that a normal start never shows the line totals as unknown. */
  start(): void {
    this.started = true;
    this.republish();
  }

  onChange(camera: string, urgent: boolean): void {
    const topic = this.topics.get(camera) ?? { published: null, publishedMs: Number.NEGATIVE_INFINITY, timer: null };
    this.topics.set(camera, topic);
    if (!this.started) return;
    if (urgent) this.publish(camera, topic);
    if (urgent || topic.timer) return;
    const waitMs = Math.max(0, topic.publishedMs + 1000 / this.options.maxHz() - monotonicMs());
    // Always deferred, so that the frame's detections are sent first.
    topic.timer = setTimeout(() => this.publish(camera, topic), waitMs).unref();
  }

  /** Call this when the device id changes, because the envelope contains it. */
  republish(): void {
    for (const [camera, topic] of this.topics) {
      topic.published = null;
      this.onChange(camera, true);
    }
  }

  private publish(camera: string, topic: TopicState): void {
    clearTimeout(topic.timer ?? undefined);
    topic.timer = null;
    const counts = this.options.countsOf(camera);
    if (!counts) {
      this.topics.delete(camera);
      return;
    }
    const text = JSON.stringify(counts);
    if (text === topic.published) return;
    topic.published = text;
    topic.publishedMs = monotonicMs();
    this.options.publish(counts);
  }
}

import { clamp, mean, median, quantile } from '../common/statistics.js';
import type { StageLatency } from '../common/types/detections.js';

export const STAGES = ['queue', 'pre', 'infer', 'post'] as const;

/** One camera's frames in one sample. All times but `publishedMs` exclude the wait for our own earlier frames. */
export interface FrameStats {
  frames: number;
  medianMs: StageLatency;
  /** The 75th percentile, without post-processing. */
  p75Ms: number;
  meanMs: number;
  /** The median total latency as published. */
  publishedMs: number;
}

/** Further frames in one sample are counted, but their timings are not kept. */
const MAX_TIMINGS = 1000;

export function perStage<Value>(of: (stage: keyof StageLatency) => Value): Record<keyof StageLatency, Value> {
  return { total: of('total'), queue: of('queue'), pre: of('pre'), infer: of('infer'), post: of('post') };
}

/** Post-processing takes longer when there are many objects, which is not a fault. */
export function withoutPost({ total, post }: StageLatency): number {
  return total - post;
}

/** The stages exclude the wait for our own earlier frames. */
type Timing = StageLatency & { publishedMs: number };

function summarise(frames: number, timings: Timing[]): FrameStats {
  return {
    frames,
    medianMs: perStage((stage) => median(timings.map((one) => one[stage]))),
    p75Ms: quantile(timings.map(withoutPost), 0.75),
    meanMs: mean(timings.map(({ total }) => total)),
    publishedMs: median(timings.map(({ publishedMs }) => publishedMs)),
  };
}

/** Collects the frames' timings between samples. */
export class FrameCollector {
  private cameras = new Map<string, { frames: number; timings: Timing[] }>();
  private lastFinishMs = 0;

  add(camera: string, latency: StageLatency & { sharedMs: number }, arrivalMs: number): void {
    // Cameras drift in and out of phase, so the time that one frame waits for another does not indicate a fault.
    const ownWaitMs = clamp(Math.max(0, this.lastFinishMs - arrivalMs) + latency.sharedMs, 0, latency.queue);
    this.lastFinishMs = arrivalMs + latency.total;
    const entry = this.cameras.get(camera) ?? { frames: 0, timings: [] };
    this.cameras.set(camera, entry);
    if (entry.frames++ >= MAX_TIMINGS) return;
    const { total, queue, pre, infer, post } = latency;
    entry.timings.push({ total: total - ownWaitMs, queue: queue - ownWaitMs, pre, infer, post, publishedMs: total });
  }

  take(): Map<string, FrameStats> {
    const taken = this.cameras;
    this.cameras = new Map();
    return new Map([...taken].map(([camera, { frames, timings }]) => [camera, summarise(frames, timings)]));
  }
}

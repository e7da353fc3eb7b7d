import { median, quantile } from '../common/statistics.js';
import type { StageLatency } from '../common/types/detections.js';

export const STAGES = ['queue', 'pre', 'infer', 'post'] as const;
export type Stage = (typeof STAGES)[number];

/** One camera's frames in one second. */
export interface Tally {
  frames: number;
  /** Medians, without the wait behind our own frames. */
  alone: StageLatency;
  /** What a quarter of the frames exceeded, post-processing aside. */
  slowQuarterMs: number;
  meanMs: number;
  /** The median as published. */
  totalMs: number;
}

/** Frames beyond this in a second are counted, and add nothing to its medians. */
const MOST_SAMPLES = 1000;

export function perStage(figure: (stage: keyof StageLatency) => number): StageLatency {
  return {
    total: figure('total'),
    queue: figure('queue'),
    pre: figure('pre'),
    infer: figure('infer'),
    post: figure('post'),
  };
}

type Sample = StageLatency & { behindMs: number };

function summarise(frames: number, samples: Sample[]): Tally {
  const alone = samples.map((one) => ({ ...one, total: one.total - one.behindMs, queue: one.queue - one.behindMs }));
  return {
    frames,
    alone: perStage((stage) => median(alone.map((one) => one[stage]))),
    slowQuarterMs: quantile(
      alone.map(({ total, post }) => total - post),
      0.75,
    ),
    meanMs: alone.reduce((sum, { total }) => sum + total, 0) / alone.length,
    totalMs: median(samples.map(({ total }) => total)),
  };
}

/** Collects the timings of frames until they are taken. */
export class FrameTally {
  private cameras = new Map<string, { frames: number; samples: Sample[] }>();
  private lastFinishMs = 0;

  add(camera: string, latency: StageLatency, arrivalMs: number): void {
    // Cameras drift in and out of step, so the time that a frame waits for another's turn says nothing of the board.
    const behindMs = Math.min(latency.queue, Math.max(0, this.lastFinishMs - arrivalMs));
    this.lastFinishMs = arrivalMs + latency.total;
    const tally = this.cameras.get(camera) ?? { frames: 0, samples: [] };
    this.cameras.set(camera, tally);
    if (tally.frames++ < MOST_SAMPLES) tally.samples.push({ ...latency, behindMs });
  }

  take(): Map<string, Tally> {
    const taken = this.cameras;
    this.cameras = new Map();
    return new Map([...taken].map(([camera, { frames, samples }]) => [camera, summarise(frames, samples)]));
  }
}

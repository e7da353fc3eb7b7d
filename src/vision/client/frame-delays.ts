import { median } from '../../common/statistics.js';
import type { FrameLatency } from '../../common/types/detections.js';

/** A median over this many seconds ignores a short stall, and shows a lasting delay within half of them. */
const WINDOW_S = 6;
const MIN_SECONDS = 4;
const MAX_FRAMES_A_SECOND = 250;
/** The last frames still count while a late stream is reopened, and between a triggered camera's frames. */
const MAX_AGE_S = 60;

interface Delays {
  /** The published object, whose `age` is final only once its message has been written. */
  latency: FrameLatency;
  reorderingMs: number;
}

/** The delays of one camera's recent frames. */
export class FrameDelays {
  private seconds: { second: number; frames: Delays[] }[] = [];

  add(latency: FrameLatency, reorderingMs: number, nowMs: number): void {
    const second = Math.floor(nowMs / 1000);
    const last = this.seconds.at(-1);
    if (last?.second !== second) {
      this.seconds = [...this.seconds, { second, frames: [{ latency, reorderingMs }] }].slice(-WINDOW_S);
    } else if (last.frames.length < MAX_FRAMES_A_SECOND) {
      last.frames.push({ latency, reorderingMs });
    }
  }

  /** Whether there are enough frames to judge the stream by. Its first ones have waited for the pipeline to start. */
  isSettled(nowMs: number): boolean {
    return this.isRecent(nowMs) && this.seconds.length >= MIN_SECONDS;
  }

  /** Null if no recent frame has the value. */
  median(nowMs: number, pick: (latency: FrameLatency, reorderingMs: number) => number | null): number | null {
    if (!this.isRecent(nowMs)) return null;
    // Results wait while this runs, and flatMap is several times slower.
    const values: number[] = [];
    for (const { frames } of this.seconds) {
      for (const { latency, reorderingMs } of frames) {
        const value = pick(latency, reorderingMs);
        if (value !== null) values.push(value);
      }
    }
    return values.length > 0 ? median(values) : null;
  }

  private isRecent(nowMs: number): boolean {
    return nowMs / 1000 - (this.seconds.at(-1)?.second ?? 0) <= MAX_AGE_S;
  }
}

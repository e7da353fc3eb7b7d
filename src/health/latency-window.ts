import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import type { Percentiles } from '../common/types/health.js';

export const WINDOW_S = 30;
const SLICE_MS = 5000;
const SLICES = (WINDOW_S * 1000) / SLICE_MS;
const LONGEST_US = 600_000_000;

function newHistogram(figures: number): RecordableHistogram {
  return createHistogram({ highest: LONGEST_US, figures });
}

/** Percentiles over the last half minute, in memory that does not depend on the frame rate. */
export class LatencyWindow {
  private readonly slices: { index: number; histogram: RecordableHistogram }[];
  private readonly merged: RecordableHistogram;

  /** `figures`: how many significant figures the percentiles have. */
  constructor(figures: number) {
    this.slices = Array.from({ length: SLICES }, () => ({ index: -1, histogram: newHistogram(figures) }));
    this.merged = newHistogram(figures);
  }

  record(latencyMs: number, nowMs: number): void {
    const index = Math.floor(nowMs / SLICE_MS);
    const slice = this.slices[index % SLICES];
    if (!slice) return;
    if (slice.index !== index) slice.histogram.reset();
    slice.index = index;
    // It takes whole numbers from 1 up.
    slice.histogram.record(Math.min(LONGEST_US, Math.max(1, Math.round(latencyMs * 1000))));
  }

  percentiles(nowMs: number): Percentiles {
    this.merged.reset();
    for (const { index, histogram } of this.slices) {
      if (index > Math.floor(nowMs / SLICE_MS) - SLICES) this.merged.add(histogram);
    }
    const at = (percent: number): number | null =>
      this.merged.count > 0 ? this.merged.percentile(percent) / 1000 : null;
    return { p50: at(50), p95: at(95), p99: at(99) };
  }
}

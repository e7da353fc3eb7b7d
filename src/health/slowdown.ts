import { median } from '../common/statistics.js';
import type { StageLatency } from '../common/types/detections.js';
import type { Cause } from '../common/types/findings.js';
import type { Baseline } from './baseline.js';
import { perStage, type Tally } from './frame-stats.js';
import { mean, type Second } from './sample.js';

/** Recent latency against the baseline. Each figure is the median over seconds of the mean over cameras. */
export interface Slowdown {
  /** As published. */
  totalMs: number;
  now: StageLatency;
  baseline: StageLatency;
  /** What the middle frame loses, and what a quarter of the frames lose at least. */
  excessMs: number;
  quarterExcessMs: number;
  baselineCpuMhz: number | null;
  baselineGpuMhz: number | null;
  handicaps: Cause[];
}

const FEWEST_SECONDS = 3;

interface Pair {
  tally: Tally;
  baseline: Baseline;
}

/** Null until there is enough to compare. */
export function slowdownOf(seconds: Second[], baselineOf: (camera: string) => Baseline | null): Slowdown | null {
  const paired = seconds
    .map(({ tallies }) =>
      [...tallies].flatMap(([camera, tally]): Pair[] => {
        const baseline = baselineOf(camera);
        return baseline ? [{ tally, baseline }] : [];
      }),
    )
    .filter((pairs) => pairs.length > 0);
  const latest = paired.at(-1)?.[0]?.baseline;
  if (!latest || paired.length < FEWEST_SECONDS) return null;

  const across = (figure: (pair: Pair) => number): number => median(paired.map((pairs) => mean(pairs.map(figure))));
  // Post-processing takes longer in a crowd, which is no fault.
  const judged = ({ total, post }: StageLatency): number => total - post;
  return {
    totalMs: across(({ tally }) => tally.totalMs),
    now: perStage((stage) => across(({ tally }) => tally.alone[stage])),
    baseline: perStage((stage) => across(({ baseline }) => baseline.ms[stage])),
    excessMs: across(({ tally, baseline }) => judged(tally.alone) - judged(baseline.ms)),
    quarterExcessMs: across(({ tally, baseline }) => tally.slowQuarterMs - judged(baseline.ms)),
    baselineCpuMhz: latest.cpuMhz,
    baselineGpuMhz: latest.gpuMhz,
    handicaps: latest.handicaps,
  };
}

export interface SlowdownLimits {
  /** As multiples of the baseline. */
  middle: number;
  quarter: number;
  leastMs: number;
}

/** `leniency` below 1 lowers every limit, for a finding that already stands. */
export function exceeds(slowdown: Slowdown, limits: SlowdownLimits, leniency: number): boolean {
  const allowedMs = (ratio: number): number =>
    leniency * Math.max(limits.leastMs, (ratio - 1) * slowdown.baseline.total);
  return slowdown.excessMs >= allowedMs(limits.middle) || slowdown.quarterExcessMs >= allowedMs(limits.quarter);
}

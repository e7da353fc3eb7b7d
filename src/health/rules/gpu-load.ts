import { quantile } from '../../common/statistics.js';
import { busyMsOf, mean, type Second, typical } from '../sample.js';
import type { Evidence } from './context.js';

const SWING_PCT = 40;
/** Another program's start and end make two. */
const SWINGS_OF_A_GLIMPSE = 3;
const FEWEST_FOR_A_MEAN = 20;
/** The chance that our own frames alone produce a run of readings that is believed. */
const BELIEVED_CHANCE = 1e-4;
const SHORTEST_RUN = 4;
/** About the standard error of such a mean. */
const DOUBT_PCT = 10;
const FULL_PCT = 90;

export interface GpuLoad {
  pct: number;
  /** Whether the GPU is never idle. */
  isFull: boolean;
}

export function gpuLoadOf({ reading, onGpu }: Second): number | null {
  return onGpu ? reading.board.gpu_load_pct : null;
}

/** The most that can be ours: as if our frames had had the GPU to themselves for all of their time. */
export function ownGpuPct(second: Second): number {
  return second.wakePct + (100 * busyMsOf(second)) / second.spanMs;
}

/**
 * The GPU's load now. A reading may be a glimpse of a few milliseconds, which our own frames make jump between idle and
 * full. Such readings count only by their mean, or by a run that is too long for chance.
 */
export function gpuLoad({ working, history, stands }: Evidence): GpuLoad | null {
  const read = history.flatMap((second) => {
    const loadPct = gpuLoadOf(second);
    return loadPct === null ? [] : { loadPct, ownPct: ownGpuPct(second) };
  });
  const loads = read.map(({ loadPct }) => loadPct);
  const swings = loads.filter((loadPct, index) => Math.abs(loadPct - (loads[index - 1] ?? loadPct)) >= SWING_PCT);
  const middlePct = typical(working, gpuLoadOf);
  if (middlePct === null) return null;
  if (swings.length < SWINGS_OF_A_GLIMPSE) {
    const pct = stands('gpu_contention') ? middlePct : quantile(loads.slice(-working.length), 0.25);
    return { pct, isFull: pct >= FULL_PCT };
  }

  const ownPct = typical(working, ownGpuPct) ?? 0;
  const beyondOurs = read.length < FEWEST_FOR_A_MEAN ? 0 : mean(read.map((one) => one.loadPct - one.ownPct));
  const run = Math.max(SHORTEST_RUN, Math.ceil(Math.log(BELIEVED_CHANCE) / Math.log(Math.min(ownPct, 99) / 100)));
  const heldPct = run <= loads.length ? Math.min(...loads.slice(-run)) : 0;
  return { pct: Math.min(100, Math.max(ownPct + beyondOurs - DOUBT_PCT, heldPct)), isFull: heldPct >= FULL_PCT };
}

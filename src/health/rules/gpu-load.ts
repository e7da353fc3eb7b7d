import { mean, quantile } from '../../common/statistics.js';
import { busyMsOf, medianOver, type Sample } from '../sample.js';
import type { RuleContext } from './context.js';

const SWING_PCT = 40;
/** Another program that starts and stops causes two swings. */
const MIN_SWINGS_IF_INSTANTANEOUS = 3;
const MIN_SAMPLES_FOR_MEAN = 20;
/** The accepted probability that our own frames alone produce a run of high readings. */
const FALSE_ALARM_PROBABILITY = 1e-4;
const MIN_RUN = 4;
/** The approximate standard error of the mean load. */
const STANDARD_ERROR_PCT = 10;
const SATURATED_PCT = 90;

interface GpuLoad {
  pct: number;
  isSaturated: boolean;
}

export function gpuLoadOf({ reading, onGpu }: Sample): number | null {
  return onGpu ? reading.board.gpu_load_pct : null;
}

/** An upper bound on our own load. It assumes that our frames used the GPU for all of their time. */
export function ownGpuPct(sample: Sample): number {
  return sample.wakePct + (100 * busyMsOf(sample)) / sample.spanMs;
}

/**
 * Estimates the GPU's current load. Some readings cover only a few milliseconds, so our own frames make them swing
 * between 0 and 100%. Those are used only through their mean, or a run of high readings too long to be chance.
 */
export function gpuLoad({ frameWindow, history, isActive }: RuleContext): GpuLoad | null {
  const readings = history.flatMap((sample) => {
    const loadPct = gpuLoadOf(sample);
    return loadPct === null ? [] : { loadPct, ownPct: ownGpuPct(sample) };
  });
  const loads = readings.map(({ loadPct }) => loadPct);
  const swings = loads.filter((loadPct, index) => Math.abs(loadPct - (loads[index - 1] ?? loadPct)) >= SWING_PCT);
  const medianPct = medianOver(frameWindow, gpuLoadOf);
  if (medianPct === null) return null;
  if (swings.length < MIN_SWINGS_IF_INSTANTANEOUS) {
    const pct = isActive('gpu_contention') ? medianPct : quantile(loads.slice(-frameWindow.length), 0.25);
    return { pct, isSaturated: pct >= SATURATED_PCT };
  }

  const ownPct = medianOver(frameWindow, ownGpuPct) ?? 0;
  const otherPct = readings.length < MIN_SAMPLES_FOR_MEAN ? 0 : mean(readings.map((one) => one.loadPct - one.ownPct));
  const run = Math.max(MIN_RUN, Math.ceil(Math.log(FALSE_ALARM_PROBABILITY) / Math.log(Math.min(ownPct, 99) / 100)));
  const sustainedPct = run <= loads.length ? Math.min(...loads.slice(-run)) : 0;
  return {
    pct: Math.min(100, Math.max(ownPct + otherPct - STANDARD_ERROR_PCT, sustainedPct)),
    isSaturated: sustainedPct >= SATURATED_PCT,
  };
}

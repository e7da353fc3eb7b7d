import type { BoardReading } from '../../common/types/board.js';
import { medianOver, type Sample } from '../sample.js';
import {
  hysteresisFor,
  latencyFinding,
  MAJORITY,
  type Rule,
  rounded,
  significantSlowdown,
  wasPresentAtBaseline,
} from './context.js';

const RESERVE_FRACTION = 0.05;
const MAX_RESERVE_MB = 400;
const STALLED_PCT = 10;
const FAULTS_PER_S = 20;

/** tegrastats and the kernel count a little differently, so the lower value is used. */
function availableMb({ board, memory }: BoardReading): number | null {
  const { ram_total_mb: totalMb, ram_used_mb: usedMb } = board;
  return totalMb === null || usedMb === null ? null : Math.min(totalMb - usedMb, memory?.availableMb ?? totalMb);
}

function faultsPerS({ usage, spanMs }: Sample): number | null {
  return usage && (1000 * usage.majorFaults) / spanMs;
}

/** At 1 or more, a shortage of memory is adding latency. */
function paging(sample: Sample): number {
  return Math.max((sample.reading.pressure.memoryPct ?? 0) / STALLED_PCT, (faultsPerS(sample) ?? 0) / FAULTS_PER_S);
}

export function isPaging(sample: Sample): boolean {
  return paging(sample) >= 1;
}

export const memoryPressure: Rule = (context) => {
  const { window, frameWindow, reading } = context;
  const hysteresis = hysteresisFor(context, 'memory_pressure');
  const totalMb = reading.board.ram_total_mb;
  const freeMb = medianOver(window, (sample) => availableMb(sample.reading));
  const reserveMb = Math.min(MAX_RESERVE_MB, RESERVE_FRACTION * (totalMb ?? 0));
  const isLow = window.length >= MAJORITY && freeMb !== null && freeMb < reserveMb / hysteresis;
  const matters = significantSlowdown(context, 'memory_pressure') || wasPresentAtBaseline(context, 'memory_pressure');
  const pages = matters && (medianOver(frameWindow, paging) ?? 0) >= hysteresis;
  if (!isLow && !pages) return null;

  const stalledPct = medianOver(frameWindow, (sample) => sample.reading.pressure.memoryPct);
  const faults = rounded(medianOver(frameWindow, faultsPerS));
  const symptoms = [
    freeMb !== null && `${freeMb} of ${totalMb} MB are available`,
    pages && stalledPct && `tasks wait for memory ${stalledPct}% of the time`,
    pages && faults && `the vision process fetches ${faults} pages a second from disk or swap`,
  ].filter(Boolean);
  return latencyFinding(context, 'memory_pressure', {
    description: `Memory is low: ${symptoms.join(', ')}`,
    values: {
      available_mb: freeMb,
      total_mb: totalMb,
      swap_used_mb: reading.memory?.swapUsedMb ?? null,
      stalled_pct: stalledPct,
      major_faults_per_s: faults,
    },
    remedy:
      'Find the largest programs with `top -o %MEM` and stop what is not needed, such as the desktop; or use fewer or smaller streams, or a smaller model.',
  });
};

import type { BoardReading } from '../../common/types/board.js';
import { type Second, typical } from '../sample.js';
import { isInBaseline, leniencyFor, MAJORITY, noticedBy, type Rule, rounded, suspect } from './context.js';

const RESERVE_SHARE = 0.05;
const LARGEST_RESERVE_MB = 400;
const STALLED_PCT = 10;
const FAULTS_PER_S = 20;

/** tegrastats and the kernel count a little differently, and the lower figure is the one to heed. */
function availableMb({ board, memory }: BoardReading): number | null {
  const { ram_total_mb: totalMb, ram_used_mb: usedMb } = board;
  return totalMb === null || usedMb === null ? null : Math.min(totalMb - usedMb, memory?.availableMb ?? totalMb);
}

function faultsPerS({ usage, spanMs }: Second): number | null {
  return usage && (1000 * usage.majorFaults) / spanMs;
}

/** At 1 and above, time is being lost to a want of memory. */
function paging(second: Second): number {
  return Math.max((second.reading.pressure.memoryPct ?? 0) / STALLED_PCT, (faultsPerS(second) ?? 0) / FAULTS_PER_S);
}

export function isPaging(second: Second): boolean {
  return paging(second) >= 1;
}

export const memoryPressure: Rule = (evidence) => {
  const { recent, working, reading } = evidence;
  const leniency = leniencyFor(evidence, 'memory_pressure');
  const totalMb = reading.board.ram_total_mb;
  const freeMb = typical(recent, (second) => availableMb(second.reading));
  const reserveMb = Math.min(LARGEST_RESERVE_MB, RESERVE_SHARE * (totalMb ?? 0));
  const isLow = recent.length >= MAJORITY && freeMb !== null && freeMb < reserveMb / leniency;
  const matters = noticedBy(evidence, 'memory_pressure') || isInBaseline(evidence, 'memory_pressure');
  const pages = matters && (typical(working, paging) ?? 0) >= leniency;
  if (!isLow && !pages) return null;

  const stalledPct = typical(working, (second) => second.reading.pressure.memoryPct);
  const faults = rounded(typical(working, faultsPerS));
  const signs = [
    freeMb !== null && `${freeMb} of ${totalMb} MB are available`,
    pages && stalledPct && `tasks wait for memory ${stalledPct}% of the time`,
    pages && faults && `the vision process fetches ${faults} pages a second from disk or swap`,
  ].filter(Boolean);
  return suspect(evidence, 'memory_pressure', {
    facts: `Memory is short: ${signs.join(', ')}`,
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

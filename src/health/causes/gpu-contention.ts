import { otherGpuProcesses } from '../../board/reading.js';
import { busyMsOf, count, framesOf, type Second, typical } from '../second.js';
import { gpuMhzOf, hasFallen } from './clock-figures.js';
import {
  type Evidence,
  isInBaseline,
  leniencyFor,
  MAJORITY,
  noticedBy,
  type Rule,
  rounded,
  suspect,
} from './evidence.js';
import { isThrottled } from './heat.js';
import { hasOverCurrent } from './over-current.js';

/** Above what a desktop, and the noise of a load that is sampled, come to. */
const FOREIGN_PCT = 30;
const HEAVY_FOREIGN_PCT = 50;
const SATURATED_PCT = 90;
const MOST_NAMES = 3;

function loadOf({ reading, onGpu }: Second): number | null {
  return onGpu ? reading.board.gpu_load_pct : null;
}

function loadBeyond(second: Second, ourMs: number): number | null {
  const loadPct = loadOf(second);
  return loadPct === null ? null : Math.max(0, loadPct - second.wakePct - (100 * ourMs) / second.spanMs);
}

/** The load that our frames cannot account for, even if the GPU was ours for all of their time. */
export function foreignGpuPct(second: Second): number | null {
  return loadBeyond(second, busyMsOf(second));
}

export function isGpuShared(second: Second): boolean {
  return (foreignGpuPct(second) ?? 0) >= HEAVY_FOREIGN_PCT;
}

/**
 * Frames that wait for their turn on a full GPU can fill all of our time, and hide the other's share. With the clock
 * unchanged they need no more of the GPU than they did at the baseline, and the rest is not ours.
 */
function foreignPctOfFullGpu({ working, slowdown }: Evidence): number | null {
  const mhz = typical(working, gpuMhzOf);
  if (!slowdown || mhz === null || (typical(working, loadOf) ?? 0) < SATURATED_PCT) return null;
  const isCut = count(working, (second) => isThrottled(second) || hasOverCurrent(second)) >= MAJORITY;
  if (isCut || hasFallen(mhz, slowdown.baselineGpuMhz)) return null;
  return typical(working, (second) => loadBeyond(second, framesOf(second) * slowdown.baseline.total));
}

export const gpuContention: Rule = (evidence) => {
  const { working, reading } = evidence;
  const leniency = leniencyFor(evidence, 'gpu_contention');
  const measuredPct = typical(working, foreignGpuPct) ?? 0;
  const foreignPct = Math.max(measuredPct, foreignPctOfFullGpu(evidence) ?? 0);
  const slows = noticedBy(evidence, 'gpu_contention') && foreignPct >= FOREIGN_PCT * leniency;
  const alwaysHas = isInBaseline(evidence, 'gpu_contention') && measuredPct >= HEAVY_FOREIGN_PCT * leniency;
  if (!slows && !alwaysHas) return null;

  const loadPct = typical(working, loadOf) ?? 0;
  const ourPct = Math.max(0, Math.round(loadPct - foreignPct));
  const listed = reading.gpuProcesses ?? [];
  const others = otherGpuProcesses(reading, true);
  // In a container the ids are the host's, and there is no telling which process is ours.
  const names = listed.some(({ ours }) => ours)
    ? (others ?? []).slice(0, MOST_NAMES).map(({ name, pid }) => `${name} (pid ${pid})`)
    : [];
  const company = names.length > 0 ? `, and it also runs ${names.join(', ')}` : '';
  const finder = reading.platform === 'jetson' ? 'sudo cat /sys/kernel/debug/nvmap/iovmm/clients' : 'nvidia-smi';
  return suspect(evidence, 'gpu_contention', {
    facts: `The GPU is ${Math.round(loadPct)}% busy, of which our frames need ${ourPct}%${company}`,
    values: {
      gpu_load_pct: rounded(loadPct),
      own_load_pct: ourPct,
      other_processes: listed.length > 0 ? (others?.length ?? null) : null,
    },
    remedy: `Stop the other program that uses the GPU, or move it elsewhere; \`${finder}\` lists the GPU's users.`,
  });
};

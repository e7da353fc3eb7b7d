import { otherGpuProcesses } from '../../common/types/board.js';
import { count, framesOf, type Second, typical } from '../sample.js';
import { gpuMhzOf, hasFallen } from './clock-state.js';
import { type Evidence, isInBaseline, leniencyFor, MAJORITY, type Rule, rounded, suspect } from './context.js';
import { noticedBeyondCpu } from './cpu-contention.js';
import { gpuLoad, gpuLoadOf, ownGpuPct } from './gpu-load.js';
import { hasOverCurrent } from './over-current.js';
import { isThrottled } from './thermal.js';

/** Above what a desktop, and the noise of a load that is sampled, come to. */
const FOREIGN_PCT = 30;
const HEAVY_FOREIGN_PCT = 50;
const MOST_NAMES = 3;

function foreignPctIn(second: Second): number {
  return (gpuLoadOf(second) ?? 0) - ownGpuPct(second);
}

export function isGpuShared(second: Second): boolean {
  return foreignPctIn(second) >= HEAVY_FOREIGN_PCT;
}

/** With no slowdown to back it, the load has to be there in every reading. */
function hasAlwaysBeenShared(evidence: Evidence, foreignPct: number): boolean {
  if (!isInBaseline(evidence, 'gpu_contention')) return false;
  const leniency = leniencyFor(evidence, 'gpu_contention');
  return (
    foreignPct >= HEAVY_FOREIGN_PCT * leniency &&
    (evidence.stands('gpu_contention') || evidence.working.every(isGpuShared))
  );
}

/**
 * Frames that wait for their turn on a full GPU can fill all of our time, and hide the other's share. With the clock
 * unchanged they need no more of the GPU than they did at the baseline, and the rest is not ours.
 */
function ownPctOfFullGpu({ working, slowdown }: Evidence): number | null {
  const mhz = typical(working, gpuMhzOf);
  const isCut = count(working, (second) => isThrottled(second) || hasOverCurrent(second)) >= MAJORITY;
  if (!slowdown || mhz === null || isCut || hasFallen(mhz, slowdown.baselineGpuMhz)) return null;
  return typical(
    working,
    (second) => second.wakePct + (100 * framesOf(second) * slowdown.baseline.total) / second.spanMs,
  );
}

export const gpuContention: Rule = (evidence) => {
  const { working, reading } = evidence;
  const load = gpuLoad(evidence);
  if (!load) return null;
  const loadPct = load.pct;
  const measuredPct = typical(working, ownGpuPct) ?? 0;
  const ourPct = Math.round((load.isFull ? ownPctOfFullGpu(evidence) : null) ?? measuredPct);
  const slows =
    noticedBeyondCpu(evidence, 'gpu_contention') &&
    loadPct - ourPct >= FOREIGN_PCT * leniencyFor(evidence, 'gpu_contention');
  if (!slows && !hasAlwaysBeenShared(evidence, loadPct - measuredPct)) return null;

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

import type { Cause } from '../../common/types/findings.js';
import { busyMsOf, framesOf, type Second, sum, typical } from '../sample.js';
import type { Slowdown } from '../slowdown.js';
import { type Evidence, inMs, isInBaseline, leniencyFor, noticedBy, type Rule, rounded, suspect } from './context.js';

const FOREIGN_CORES = 0.5;
const FULL_PCT = 90;
const PRESSURE_PCT = 40;
/** The part of a slowdown that the wait has to cover. */
const EXPLAINED_SHARE = 1 / 3;
/** The part of a frame's time that the wait has to come to, when no baseline shows what it costs. */
const HEAVY_SHARE = 0.25;
const LEAST_WAIT_MS = 0.3;
const SLOW_NETWORK = 1.2;

function waitPerFrameMs(second: Second): number | null {
  const waitedMs = second.usage?.waitedMs ?? null;
  if (waitedMs === null || framesOf(second) === 0) return null;
  // A thread also waits between frames, and while the GPU works, which delays no result.
  const onGpuMs = second.onGpu ? sum([...second.tallies.values()].map(({ frames, alone }) => frames * alone.infer)) : 0;
  return Math.min(waitedMs, Math.max(0, busyMsOf(second) - onGpuMs)) / framesOf(second);
}

function foreignCores({ reading, usage }: Second): number | null {
  const cores = reading.board.cpus.filter(Boolean).length;
  return reading.cpuLoadPct === null || !usage ? null : Math.max(0, (cores * reading.cpuLoadPct) / 100 - usage.cores);
}

function isMachineFull({ reading }: Second): boolean {
  return (reading.cpuLoadPct ?? 0) >= FULL_PCT;
}

/** At 1 and above, other programs take so much of the CPU that no baseline is needed to call it a fault. */
function starvation(second: Second): number {
  if ((foreignCores(second) ?? 0) < FOREIGN_CORES) return 0;
  const waitMs = waitPerFrameMs(second);
  if (waitMs === null) return isMachineFull(second) ? (second.reading.pressure.cpuPct ?? 0) / PRESSURE_PCT : 0;
  return waitMs / Math.max(LEAST_WAIT_MS, (HEAVY_SHARE * busyMsOf(second)) / framesOf(second));
}

export function isStarved(second: Second): boolean {
  return starvation(second) >= 1;
}

export function cpuExplainsSlowdown(evidence: Evidence): boolean {
  const slowdown = noticedBy(evidence, 'cpu_contention');
  if (!slowdown) return false;
  const leniency = leniencyFor(evidence, 'cpu_contention');
  const full = typical(evidence.working, (second) => Number(isMachineFull(second))) === 1;
  const waitMs = typical(evidence.working, waitPerFrameMs);
  const crowded = (typical(evidence.working, foreignCores) ?? 0) >= FOREIGN_CORES * leniency;
  if (waitMs !== null) {
    const lostMs = Math.max(slowdown.excessMs, slowdown.quarterExcessMs / 4);
    return (full || crowded) && waitMs >= leniency * Math.max(LEAST_WAIT_MS, EXPLAINED_SHARE * lostMs);
  }
  // With no count of the wait a full machine has to do, unless the time is lost on the GPU, where no core is needed.
  const lostOnGpuMs = evidence.onGpu ? slowdown.now.infer - slowdown.baseline.infer : 0;
  return full && crowded && lostOnGpuMs < Math.max(slowdown.excessMs, slowdown.quarterExcessMs) / 2;
}

/** The slowdown, unless a measured wait for the CPU accounts for it and the GPU has kept its pace. */
export function noticedBeyondCpu(evidence: Evidence, cause: Cause): Slowdown | null {
  const slowdown = noticedBy(evidence, cause);
  const gpuIsSlow = evidence.onGpu && slowdown && slowdown.now.infer >= SLOW_NETWORK * slowdown.baseline.infer;
  return gpuIsSlow || !cpuExplainsSlowdown(evidence) ? slowdown : null;
}

export const cpuContention: Rule = (evidence) => {
  const { working } = evidence;
  const waitMs = typical(working, waitPerFrameMs);
  const others = typical(working, foreignCores) ?? 0;
  const alwaysHas =
    isInBaseline(evidence, 'cpu_contention') &&
    (typical(working, starvation) ?? 0) >= leniencyFor(evidence, 'cpu_contention');
  if (!alwaysHas && !cpuExplainsSlowdown(evidence)) return null;

  const loadPct = typical(working, ({ reading }) => reading.cpuLoadPct);
  const ours = typical(working, ({ usage }) => usage?.cores) ?? 0;
  const shares = `other programs use ${rounded(others, 1)} cores and the vision process ${rounded(ours, 2)}`;
  return suspect(evidence, 'cpu_contention', {
    facts:
      waitMs === null
        ? `The CPU is ${loadPct}% busy: ${shares}`
        : `The detector waits ${inMs(waitMs)} a frame for a core, while ${shares}`,
    values: {
      wait_ms: rounded(waitMs, 2),
      cpu_load_pct: loadPct,
      other_cores: rounded(others, 1),
      own_cores: rounded(ours, 2),
    },
    remedy:
      others >= FOREIGN_CORES
        ? 'Find the busy program with `top`, and stop it, lower its priority with `renice`, or keep it to other cores with `taskset`.'
        : "Our own decoding and inference fill the CPU: use the cameras' smaller streams or hardware decoding, or lower model.threads.",
  });
};

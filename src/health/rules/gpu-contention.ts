import { otherGpuProcesses } from '../../common/types/board.js';
import { countSamples, framesOf, medianOver, type Sample } from '../sample.js';
import { gpuMhzOf, hasDropped } from './clock-state.js';
import {
  hysteresisFor,
  latencyFinding,
  MAJORITY,
  type Rule,
  type RuleContext,
  rounded,
  wasPresentAtBaseline,
} from './context.js';
import { slowdownNotFromCpu } from './cpu-contention.js';
import { gpuLoad, gpuLoadOf, ownGpuPct } from './gpu-load.js';
import { hasOverCurrent } from './over-current.js';
import { isThrottled } from './thermal.js';

/** This is above the load of a desktop plus sampling noise. */
const MIN_OTHER_PCT = 30;
const HEAVY_OTHER_PCT = 50;
const MAX_NAMES = 3;

function otherGpuPct(sample: Sample): number {
  return (gpuLoadOf(sample) ?? 0) - ownGpuPct(sample);
}

export function isGpuShared(sample: Sample): boolean {
  return otherGpuPct(sample) >= HEAVY_OTHER_PCT;
}

/** Without a slowdown to confirm it, the other load must be present in every sample. */
function isSharedSinceBaseline(context: RuleContext, otherPct: number): boolean {
  if (!wasPresentAtBaseline(context, 'gpu_contention')) return false;
  const hysteresis = hysteresisFor(context, 'gpu_contention');
  return (
    otherPct >= HEAVY_OTHER_PCT * hysteresis &&
    (context.isActive('gpu_contention') || context.frameWindow.every(isGpuShared))
  );
}

/**
 * On a saturated GPU, our frames' times include waiting, which hides the other program's load. If the clock is
 * unchanged, our frames need as much GPU time as they did at the baseline, so our load is estimated from that.
 */
function ownPctOfSaturatedGpu({ frameWindow, slowdown }: RuleContext): number | null {
  const mhz = medianOver(frameWindow, gpuMhzOf);
  const isClockCut = countSamples(frameWindow, (sample) => isThrottled(sample) || hasOverCurrent(sample)) >= MAJORITY;
  if (!slowdown || mhz === null || isClockCut || hasDropped(mhz, slowdown.baselineGpuMhz)) return null;
  return medianOver(
    frameWindow,
    (sample) => sample.wakePct + (100 * framesOf(sample) * slowdown.baseline.total) / sample.spanMs,
  );
}

export const gpuContention: Rule = (context) => {
  const { frameWindow, reading } = context;
  const load = gpuLoad(context);
  if (!load) return null;
  const loadPct = load.pct;
  const measuredPct = medianOver(frameWindow, ownGpuPct) ?? 0;
  const ownPct = Math.round((load.isSaturated ? ownPctOfSaturatedGpu(context) : null) ?? measuredPct);
  const slows =
    slowdownNotFromCpu(context, 'gpu_contention') &&
    loadPct - ownPct >= MIN_OTHER_PCT * hysteresisFor(context, 'gpu_contention');
  if (!slows && !isSharedSinceBaseline(context, loadPct - measuredPct)) return null;

  const listed = reading.gpuProcesses ?? [];
  const others = otherGpuProcesses(reading, true);
  // In a container, the listed pids are the host's, so our own process cannot be identified.
  const names = listed.some(({ ours }) => ours)
    ? (others ?? []).slice(0, MAX_NAMES).map(({ name, pid }) => `${name} (pid ${pid})`)
    : [];
  const alsoRuns = names.length > 0 ? `, and it also runs ${names.join(', ')}` : '';
  const listCommand = reading.platform === 'jetson' ? 'sudo cat /sys/kernel/debug/nvmap/iovmm/clients' : 'nvidia-smi';
  return latencyFinding(context, 'gpu_contention', {
    description: `The GPU is ${Math.round(loadPct)}% busy, of which our frames need ${ownPct}%${alsoRuns}`,
    values: {
      gpu_load_pct: rounded(loadPct),
      own_load_pct: ownPct,
      other_processes: listed.length > 0 ? (others?.length ?? null) : null,
    },
    remedy: `Stop the other program that uses the GPU, or move it elsewhere; \`${listCommand}\` lists the GPU's users.`,
  });
};

import type { Cause } from '../../common/types/findings.js';
import { count, type Second, typical } from '../sample.js';
import { clockValues, gpuMhzOf, hasFallen } from './clock-state.js';
import { isUnlocked, lockRemedy } from './clocks.js';
import { type Evidence, inMs, leniencyFor, MAJORITY, type Rule, rounded, suspect } from './context.js';
import { noticedBeyondCpu } from './cpu-contention.js';
import { gpuLoad } from './gpu-load.js';
import { isPowerLimited } from './over-current.js';
import { isThrottled } from './thermal.js';

/** Governors raise the clock from about 60% load. */
const LIGHT_LOAD_PCT = 60;
/** Each of these moves the GPU's clock for a reason of its own. */
const RIVAL_CAUSES: Cause[] = ['clocks_unlocked', 'thermal_throttle', 'over_current', 'gpu_contention'];
const GAP_PENALTY = 0.5;
const LEAST_GAP_PENALTY_MS = 1;

function isHeldDown(second: Second): boolean {
  return isPowerLimited(second) || (second.reading.gpuClockReasons?.includes('application_clocks') ?? false);
}

function clockHasSunk(evidence: Evidence): string | null {
  const slowdown = noticedBeyondCpu(evidence, 'gpu_idle');
  const mhz = typical(evidence.working, gpuMhzOf);
  if (!slowdown || !hasFallen(mhz, slowdown.baselineGpuMhz)) return null;
  // Too brief for a finding of their own, these are still the likelier reason.
  if (evidence.working.some((second) => isUnlocked(second) || isThrottled(second))) return null;
  return mhz === 0
    ? 'The GPU is powered down between frames'
    : `The GPU has so little to do that its clock has sunk from ${slowdown.baselineGpuMhz} to ${mhz} MHz`;
}

/** The warm-up ran whole frames with no gap. If the network alone has never since come near that, the gaps are why. */
function gapsCost(evidence: Evidence): string | null {
  const { slowdown, vision, fastestInferMs } = evidence;
  if (!slowdown || !vision) return null;
  const allowedMs = leniencyFor(evidence, 'gpu_idle') * Math.max(LEAST_GAP_PENALTY_MS, GAP_PENALTY * vision.frameMs);
  if (fastestInferMs - vision.frameMs < allowedMs) return null;
  return `After the pause between frames the network takes ${inMs(slowdown.now.infer)}, where a whole frame took ${inMs(vision.frameMs)} with no pause`;
}

function remedyFor(evidence: Evidence): string {
  const { reading, vision } = evidence;
  const { locked, gpu } = reading.clocks;
  if (!(locked ?? gpu.ceilingAtLockMhz !== null) && reading.platform !== 'none') return `${lockRemedy(evidence)}.`;
  return vision?.wake.mode === 'whole'
    ? 'Raise the frame rate or max_fps: a wake-up needs frames that come at a steady pace.'
    : 'Set latency.wake to whole; `steadyframe bench` shows what each wake-up gains.';
}

export const gpuIdle: Rule = (evidence, others) => {
  const { working, reading, onGpu, vision } = evidence;
  if (!onGpu || RIVAL_CAUSES.some((cause) => others.includes(cause) || evidence.stands(cause))) return null;
  // The guard lets the GPU idle on purpose.
  if (working.some(({ guarded }) => guarded)) return null;
  const loadPct = rounded(gpuLoad(evidence)?.pct);
  if ((loadPct ?? 0) >= LIGHT_LOAD_PCT || count(working, isHeldDown) >= MAJORITY) return null;
  const facts = clockHasSunk(evidence) ?? (others.length > 0 ? null : gapsCost(evidence));
  if (!facts) return null;
  return suspect(evidence, 'gpu_idle', {
    facts,
    values: { gpu_load_pct: loadPct, back_to_back_ms: rounded(vision?.frameMs, 2), ...clockValues(reading) },
    remedy: remedyFor(evidence),
  });
};

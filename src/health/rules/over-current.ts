import type { GpuClockReason } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import { count, type Second, sum, typical } from '../sample.js';
import { clockValues, gpuMhzOf, hasFallen } from './clock-state.js';
import { type Evidence, isInBaseline, isOverTarget, MAJORITY, type Rule, rounded, suspect } from './context.js';
import { noticedBeyondCpu } from './cpu-contention.js';
import { isThrottled } from './thermal.js';

const POWER_REASONS: GpuClockReason[] = ['power_cap', 'power_brake', 'hardware_slowdown'];
const RISING_SECONDS = 2;
const ABOVE_HARMLESS = 2;

export function hasOverCurrent({ overCurrentEvents }: Second): boolean {
  return overCurrentEvents > 0;
}

/** `hardware_slowdown` is also set beside a thermal reason, and then means heat. */
export function isPowerLimited(second: Second): boolean {
  const reasons = second.reading.gpuClockReasons ?? [];
  return second.onGpu && !isThrottled(second) && reasons.some((reason) => POWER_REASONS.includes(reason));
}

/** The counter can climb for months with no effect, so it has to climb faster than it did while all was well. */
function onJetson(evidence: Evidence): FindingCandidate | null {
  const { working, harmlessOverCurrentRate, reading } = evidence;
  if (count(working, hasOverCurrent) < RISING_SECONDS) return null;
  const rate =
    (1000 * sum(working.map((second) => second.overCurrentEvents))) / sum(working.map(({ spanMs }) => spanMs));
  const slows = noticedBeyondCpu(evidence, 'over_current') && rate > ABOVE_HARMLESS * harmlessOverCurrentRate;
  if (!slows && !(isOverTarget(evidence) && isInBaseline(evidence, 'over_current'))) return null;
  return suspect(evidence, 'over_current', {
    facts: `The board counts ${rounded(rate, 1)} over-current events a second, and each one cuts the clocks for a moment`,
    values: {
      events_per_s: rounded(rate, 1),
      harmless_events_per_s: rounded(harmlessOverCurrentRate, 1),
      ...clockValues(reading),
    },
    remedy:
      'Choose a clocks.power_mode with a power budget instead of MAXN, or a lower one, and check that the supply and its cable are rated for the module and its USB devices.',
  });
}

function onDiscreteGpu(evidence: Evidence): FindingCandidate | null {
  const { working, reading } = evidence;
  const slowdown = noticedBeyondCpu(evidence, 'over_current');
  const mhz = typical(working, gpuMhzOf);
  if (!slowdown || count(working, isPowerLimited) < MAJORITY || !hasFallen(mhz, slowdown.baselineGpuMhz)) return null;
  return suspect(evidence, 'over_current', {
    facts: `A power limit holds the GPU at ${mhz} MHz, down from ${slowdown.baselineGpuMhz} MHz`,
    values: { gpu_mw: reading.board.rails_mw.GPU ?? null, ...clockValues(reading) },
    remedy:
      "Compare the draw with the limit in `nvidia-smi -q -d POWER`; raise the limit, or check the card's power supply and cables.",
  });
}

export const overCurrent: Rule = (evidence, others) => {
  if (evidence.reading.platform === 'jetson') return onJetson(evidence);
  // Whoever fills a discrete GPU also drives it into its power limit.
  return others.includes('gpu_contention') ? null : onDiscreteGpu(evidence);
};

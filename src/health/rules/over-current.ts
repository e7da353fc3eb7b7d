import { sum } from '../../common/statistics.js';
import type { GpuClockReason } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import { countSamples, medianOver, type Sample } from '../sample.js';
import { clockValues, gpuMhzOf, hasDropped } from './clock-state.js';
import {
  isOverTarget,
  latencyFinding,
  MAJORITY,
  type Rule,
  type RuleContext,
  rounded,
  wasPresentAtBaseline,
} from './context.js';
import { slowdownNotFromCpu } from './cpu-contention.js';
import { isThrottled } from './thermal.js';

const POWER_REASONS: GpuClockReason[] = ['power_cap', 'power_brake', 'hardware_slowdown'];
const MIN_OVER_CURRENT_SAMPLES = 2;
const MIN_RATE_INCREASE = 2;

export function hasOverCurrent({ overCurrentEvents }: Sample): boolean {
  return overCurrentEvents > 0;
}

/** `hardware_slowdown` is also set beside a thermal reason, and then means heat. */
export function isPowerLimited(sample: Sample): boolean {
  const reasons = sample.reading.gpuClockReasons ?? [];
  return sample.onGpu && !isThrottled(sample) && reasons.some((reason) => POWER_REASONS.includes(reason));
}

/** The counter can rise for months with no effect, so it must rise faster than it did while latency was normal. */
function onJetson(context: RuleContext): FindingCandidate | null {
  const { frameWindow, normalOverCurrentRate, reading } = context;
  if (countSamples(frameWindow, hasOverCurrent) < MIN_OVER_CURRENT_SAMPLES) return null;
  const rate =
    (1000 * sum(frameWindow.map((sample) => sample.overCurrentEvents))) / sum(frameWindow.map(({ spanMs }) => spanMs));
  const slows = slowdownNotFromCpu(context, 'over_current') && rate > MIN_RATE_INCREASE * normalOverCurrentRate;
  if (!slows && !(isOverTarget(context) && wasPresentAtBaseline(context, 'over_current'))) return null;
  return latencyFinding(context, 'over_current', {
    description: `The board counts ${rounded(rate, 1)} over-current events a second, and each one briefly throttles the clocks`,
    values: {
      events_per_s: rounded(rate, 1),
      harmless_events_per_s: rounded(normalOverCurrentRate, 1),
      ...clockValues(reading),
    },
    remedy:
      'Choose a clocks.power_mode with a power budget instead of MAXN, or a lower one, and check that the supply and its cable are rated for the module and its USB devices.',
  });
}

function onDiscreteGpu(context: RuleContext): FindingCandidate | null {
  const { frameWindow, reading } = context;
  const slowdown = slowdownNotFromCpu(context, 'over_current');
  const mhz = medianOver(frameWindow, gpuMhzOf);
  if (!slowdown || countSamples(frameWindow, isPowerLimited) < MAJORITY || !hasDropped(mhz, slowdown.baselineGpuMhz))
    return null;
  return latencyFinding(context, 'over_current', {
    description: `A power limit holds the GPU at ${mhz} MHz, down from ${slowdown.baselineGpuMhz} MHz`,
    values: { gpu_mw: reading.board.rails_mw.GPU ?? null, ...clockValues(reading) },
    remedy:
      "Compare the draw with the limit in `nvidia-smi -q -d POWER`; raise the limit, or check the card's power supply and cables.",
  });
}

export const overCurrent: Rule = (context, earlierCauses) => {
  if (context.reading.platform === 'jetson') return onJetson(context);
  // Another program that saturates a discrete GPU also pushes it to its power limit.
  return earlierCauses.includes('gpu_contention') ? null : onDiscreteGpu(context);
};

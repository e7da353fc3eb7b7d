import type { Cause, FindingCandidate } from '../../common/types/findings.js';
import { STAGES } from '../frame-stats.js';
import { exceeds, type Slowdown, type SlowdownLimits } from '../slowdown.js';
import { type Evidence, inMs, isOverTarget, leniencyFor, type Rule, rounded, suspect } from './context.js';
import { cpuExplainsSlowdown } from './cpu-contention.js';

const ON_GPU: SlowdownLimits = { middle: 1.5, quarter: 3, leastMs: 1 };
/** A CPU's speed follows its caches, its own clock and, in a virtual machine, the neighbours. */
const ON_CPU: SlowdownLimits = { middle: 2.5, quarter: 4, leastMs: 5 };
const BACK_UNDER_TARGET = 0.95;

/** What can make a frame itself slower than its baseline. A power mode has its own, and overload only makes frames queue. */
const EXPLANATIONS: Cause[] = [
  'clocks_unlocked',
  'thermal_throttle',
  'over_current',
  'gpu_idle',
  'gpu_contention',
  'memory_pressure',
];

function stageValues({ now }: Slowdown): FindingCandidate['values'] {
  return Object.fromEntries(STAGES.map((stage) => [`${stage}_ms`, rounded(now[stage], 2)]));
}

function slowerThanBaseline(evidence: Evidence, slowdown: Slowdown): FindingCandidate {
  const { now, baseline } = slowdown;
  const worst = STAGES.reduce((a, b) => (now[b] - baseline[b] > now[a] - baseline[a] ? b : a));
  return suspect(evidence, 'unexplained', {
    facts: `Nothing that can be read of the clocks, heat, power, load or memory explains a slowdown, which is largest in the ${worst} stage`,
    values: stageValues(slowdown),
    remedy: `Look for what changed at that time, and run \`steadyframe doctor\`. To accept the new figure, publish {} to this device's commands/reset_baseline.`,
  });
}

function overTarget(evidence: Evidence, slowdown: Slowdown, targetMs: number): FindingCandidate {
  const reachable = slowdown.baseline.total <= targetMs;
  return suspect(evidence, 'unexplained', {
    facts: `The median of ${inMs(slowdown.totalMs)} is over latency.target_ms, ${inMs(targetMs)}, ${reachable ? 'with no fault in sight' : 'which this set-up has never met'}`,
    values: { target_ms: targetMs, ...stageValues(slowdown) },
    remedy:
      'Use a smaller model or model.input_size, a faster power mode, or fewer cameras; or raise latency.target_ms.',
  });
}

export const unexplained: Rule = (evidence, others) => {
  const { slowdown, working, onGpu, settings, stands } = evidence;
  if (!slowdown || EXPLANATIONS.some((cause) => others.includes(cause) || stands(cause))) return null;
  // A wait for the CPU is measured, so it excuses no more than its own length.
  if (cpuExplainsSlowdown(evidence)) return null;
  // The guard's pauses and missing wake-ups cost time, and it reports itself.
  const guarded = working.some((second) => second.guarded);
  if (!guarded && exceeds(slowdown, onGpu ? ON_GPU : ON_CPU, leniencyFor(evidence, 'unexplained'))) {
    return slowerThanBaseline(evidence, slowdown);
  }
  const targetMs = settings.latency.target_ms;
  if (targetMs === 'auto' || others.length > 0) return null;
  return isOverTarget(evidence, stands('unexplained') ? BACK_UNDER_TARGET : 1)
    ? overTarget(evidence, slowdown, targetMs)
    : null;
};

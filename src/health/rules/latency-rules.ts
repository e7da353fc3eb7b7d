import type { Cause, FindingCandidate } from '../../common/types/findings.js';
import type { Second } from '../sample.js';
import { clocksUnlocked, isUnlocked } from './clocks.js';
import type { Evidence, Rule } from './context.js';
import { cpuContention, isStarved } from './cpu-contention.js';
import { gpuContention, isGpuShared } from './gpu-contention.js';
import { gpuIdle } from './gpu-idle.js';
import { isPaging, memoryPressure } from './memory.js';
import { hasOverCurrent, isPowerLimited, overCurrent } from './over-current.js';
import { overload } from './overload.js';
import { powerMode } from './power-mode.js';
import { isThrottled, thermalThrottle } from './thermal.js';
import { unexplained } from './unexplained.js';

/** Direct evidence comes first: a rule hears what those before it suspect. */
const RULES: Rule[] = [
  clocksUnlocked,
  thermalThrottle,
  gpuContention,
  overCurrent,
  cpuContention,
  memoryPressure,
  gpuIdle,
  powerMode,
  overload,
  unexplained,
];

const HANDICAPS: [Cause, (second: Second) => boolean][] = [
  ['clocks_unlocked', isUnlocked],
  ['thermal_throttle', (second) => isThrottled(second) || second.guarded],
  ['over_current', (second) => hasOverCurrent(second) || isPowerLimited(second)],
  ['gpu_contention', isGpuShared],
  ['cpu_contention', isStarved],
  ['memory_pressure', isPaging],
];

export function candidatesOf(evidence: Evidence): FindingCandidate[] {
  const found: FindingCandidate[] = [];
  for (const rule of RULES) {
    const suspicion = rule(
      evidence,
      found.map(({ cause }) => cause),
    );
    if (suspicion) found.push(suspicion);
  }
  return found;
}

/** What makes a second's latency a doubtful measure of the board's best. */
export function handicapsOf(second: Second): Cause[] {
  return HANDICAPS.flatMap(([cause, applies]) => (applies(second) ? cause : []));
}

import type { BoardReading, ClockName } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import { count, type Second, typical } from '../sample.js';
import { cappedClocks, clockValues, gpuMhzOf, hasFallen } from './clock-state.js';
import { type Evidence, MAJORITY, noticedBy, type Rule, suspect } from './context.js';
import { isThrottled } from './thermal.js';

const LABELS: Record<ClockName, string> = { cpu: 'CPU', gpu: 'GPU', emc: 'memory' };
const LOCK = '`sudo systemctl restart steadyframe-clocks`, or without the service `sudo steadyframe clocks lock`';
/** `clocks hold` mends a drift within two seconds, which can touch three readings. */
const UNLOCKED_SECONDS = 4;

export function isUnlocked({ reading }: Second): boolean {
  return reading.clocks.locked === false;
}

export function lockRemedy({ reading, settings }: Evidence): string {
  const { lock, lock_discrete_gpu } = settings.clocks;
  const key = reading.platform === 'jetson' ? !lock && 'clocks.lock' : !lock_discrete_gpu && 'clocks.lock_discrete_gpu';
  return key ? `Set ${key} to true and run ${LOCK}` : `Run ${LOCK}`;
}

/** The latest reading that shows the state, if enough of them do. */
function readingIfLasting(evidence: Evidence, holds: (second: Second) => boolean): BoardReading | null {
  const enough = count(evidence.recent, holds) >= (evidence.stands('clocks_unlocked') ? MAJORITY : UNLOCKED_SECONDS);
  return enough ? (evidence.recent.findLast(holds)?.reading ?? null) : null;
}

/** Who has chosen to let the clocks float hears of it only when they have fallen, and latency has followed. */
function floatingCosts(evidence: Evidence): boolean {
  const slowdown = noticedBy(evidence, 'clocks_unlocked');
  if (!slowdown || evidence.working.some(isThrottled)) return false;
  return evidence.onGpu
    ? hasFallen(typical(evidence.working, gpuMhzOf), slowdown.baselineGpuMhz)
    : hasFallen(
        typical(evidence.working, ({ reading }) => reading.clocks.cpu.mhz),
        slowdown.baselineCpuMhz,
      );
}

function unlockedFacts({ clocks }: BoardReading): string {
  const loose = clocks.unlocked.map((name) => {
    const { mhz, maxMhz } = clocks[name];
    return mhz === null || maxMhz === null ? LABELS[name] : `${LABELS[name]} at ${mhz} of ${maxMhz} MHz`;
  });
  return `Clocks are free to fall between frames (${loose.join(', ')})`;
}

function cappedFacts(reading: BoardReading): string {
  const capped = cappedClocks(reading).map((name) => {
    const { maxMhz, ceilingAtLockMhz } = reading.clocks[name];
    return `${LABELS[name]} from ${ceilingAtLockMhz} to ${maxMhz} MHz`;
  });
  return `Something other than heat has lowered a ceiling since the lock (${capped.join(', ')})`;
}

export const clocksUnlocked: Rule = (evidence) => {
  const { lock, lock_discrete_gpu } = evidence.settings.clocks;
  const found = (reading: BoardReading, facts: string, remedy: string): FindingCandidate => {
    const { lockFailure } = reading.clocks;
    return suspect(evidence, 'clocks_unlocked', {
      facts: lockFailure ? `${facts}, and the last lock failed (${lockFailure})` : facts,
      values: clockValues(reading),
      remedy: `${remedy}; \`sudo steadyframe clocks show\` shows the result.`,
    });
  };

  const unlocked = readingIfLasting(evidence, isUnlocked);
  if (unlocked && (lock || floatingCosts(evidence)))
    return found(unlocked, unlockedFacts(unlocked), lockRemedy(evidence));

  const capped = readingIfLasting(
    evidence,
    (second) => second.reading.platform === 'jetson' && cappedClocks(second.reading).length > 0 && !isThrottled(second),
  );
  if (capped) {
    const remedy = `Stop what writes the clocks' limits, set the power mode again with nvpmodel, and run ${LOCK}`;
    return found(capped, cappedFacts(capped), remedy);
  }

  // A discrete GPU does not show its lock, so the record that the lock leaves has to do.
  const neverLocked = readingIfLasting(
    evidence,
    ({ onGpu, reading: { platform, clocks } }) =>
      lock_discrete_gpu &&
      onGpu &&
      platform === 'discrete' &&
      clocks.gpu.mhz !== null &&
      clocks.gpu.ceilingAtLockMhz === null,
  );
  const facts = 'The GPU has not been locked, although clocks.lock_discrete_gpu is set';
  return neverLocked && found(neverLocked, facts, lockRemedy(evidence));
};

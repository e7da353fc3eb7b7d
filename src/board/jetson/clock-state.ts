import type { Clock, ClockName, Clocks } from '../../common/types/board.js';
import { type LockStatus, lockFailureOf } from '../clocks/status.js';
import { type Frequencies, isLocked, unlockedClocks } from './frequencies.js';

/** Combines the current sysfs values with the status that the clock commands recorded. */
export function clockState(
  frequencies: Frequencies,
  status: LockStatus,
  powerMode: string | null,
  gpuRailGating: boolean | null,
): Clocks {
  const known = {
    ...frequencies,
    emc: frequencies.emc.pinned === null ? (status.emc ?? frequencies.emc) : frequencies.emc,
  };
  // Ceilings recorded in another power mode do not apply.
  const ceilings = powerMode === null || powerMode === status.powerMode ? status.ceilingsMhz : null;
  const clock = (name: ClockName): Clock => {
    const { mhz, minMhz, maxMhz } = known[name];
    return { mhz, minMhz, maxMhz, ceilingAtLockMhz: ceilings?.[name] ?? null };
  };
  const locked = isLocked(known);
  return {
    locked,
    unlocked: unlockedClocks(known),
    held: status.held,
    lockFailure: locked && !status.held ? null : lockFailureOf(status),
    powerMode,
    unmetPowerMode: status.unmetPowerMode?.name === powerMode ? null : status.unmetPowerMode,
    gpuRailGating,
    cpu: clock('cpu'),
    gpu: clock('gpu'),
    emc: clock('emc'),
  };
}

import { UserError } from '../../common/errors.js';
import type { ClockName } from '../../common/types/board.js';
import type { Frequency } from '../jetson/frequencies.js';

export interface Inspection {
  /** Each clock that is not locked, named and with its figures. */
  faults: string[];
  throttledBy: string[];
  powerMode: string | null;
  ceilingsMhz: Record<ClockName, number | null>;
  emc: Frequency | null;
}

/** How one kind of hardware is locked. */
export interface Locker {
  /** Cheap enough for every two seconds. */
  inspect(): Promise<Inspection>;
  /** Stores the earlier state if it has none, locks, and gives what then reads back. */
  lock(): Promise<Inspection>;
  hasEarlierState(): Promise<boolean>;
  /** Throws unless the clocks read back as they were. */
  restore(): Promise<void>;
  /** What to check when a lock did not take. */
  readonly advice: string;
}

export function describeCeilings({ ceilingsMhz, powerMode }: Inspection): string {
  const clocks = Object.entries(ceilingsMhz).flatMap(([name, mhz]) =>
    mhz === null ? [] : `${name.toUpperCase()} ${mhz} MHz`,
  );
  return `${clocks.join(', ')}${powerMode ? ` in power mode ${powerMode}` : ''}`;
}

/** What speaks against figures that were taken under this lock. */
export function lockProblems({ faults, throttledBy }: Inspection): string[] {
  return [...faults, ...throttledBy.map((cooler) => `${cooler} was throttling`)];
}

export function refuseIfThrottled({ throttledBy }: Inspection): void {
  if (throttledBy.length === 0) return;
  throw new UserError(
    'clocks_failed',
    `the board is throttled (${throttledBy.join(', ')}), and a lock now would keep the lowered ceilings`,
    `let it cool first`,
  );
}

export function refuseUnlessLocked(after: Inspection, { advice }: Locker): void {
  refuseIfThrottled(after);
  if (after.faults.length > 0)
    throw new UserError('clocks_failed', `the lock did not take: ${after.faults.join(', and ')}`, advice);
}

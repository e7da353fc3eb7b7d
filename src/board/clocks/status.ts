import type { Sysfs } from '../../common/sysfs.js';
import { monotonicMs } from '../../common/time.js';
import type { ClockName, UnmetPowerMode } from '../../common/types/board.js';
import type { Frequency } from '../jetson/frequencies.js';

export const RUN_FOLDER = 'run/steadyframe-clocks';
export const STATUS_FILE = 'status.json';

/** Several of `hold`'s checks, or one slow lock. */
const FRESH_FOR_MS = 15_000;

/** What the clock commands, as root, leave for the daemon. */
export interface LockStatus {
  /** On the monotonic clock, which every process shares. */
  atMs: number;
  /** Whether `hold` wrote this, and will write it again. */
  held: boolean;
  ceilingsMhz: Record<ClockName, number | null> | null;
  /** The power mode in which the ceilings were read. */
  powerMode: string | null;
  unmetPowerMode: UnmetPowerMode | null;
  failure: string | null;
  /** Only root can read the memory clock. */
  emc: Frequency | null;
}

export const NO_STATUS: LockStatus = {
  atMs: 0,
  held: false,
  ceilingsMhz: null,
  powerMode: null,
  unmetPowerMode: null,
  failure: null,
  emc: null,
};

export function parseRecord<T>(text: string | null): T | null {
  try {
    return JSON.parse(text ?? 'null');
  } catch {
    return null;
  }
}

/** What only a running `hold` keeps true is dropped once it has gone stale. */
export async function readLockStatus(sysfs: Sysfs): Promise<LockStatus> {
  const status = { ...NO_STATUS, ...parseRecord<LockStatus>(await sysfs.text(`${RUN_FOLDER}/${STATUS_FILE}`)) };
  return Math.abs(monotonicMs() - status.atMs) < FRESH_FOR_MS ? status : { ...status, held: false, emc: null };
}

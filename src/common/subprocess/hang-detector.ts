import { readFileSync } from 'node:fs';
import { parseProcessStat } from './proc-stat.js';

export interface HangLimits {
  /** How long the process may show no activity. */
  stallMs: number;
  deadlineMs: number;
}

export const LOAD_LIMITS: HangLimits = { stallMs: 10_000, deadlineMs: 300_000 };
/** A process that is still running this long after SIGKILL is stuck in a driver. */
export const KILL_GRACE_MS = 5000;

export function describeUnkillable(what: string, pid: number | undefined): string {
  return `${what} (pid ${pid}) cannot be killed because it is stuck in a driver, and no other is started until it exits`;
}

export const UNKILLABLE_FIX = 'look in `sudo dmesg` for the fault, and reboot';

/** The process's page faults and CPU time, which change as long as it does any work. */
function activityCounters(pid: number | undefined): string {
  try {
    const stat = parseProcessStat(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return stat ? [stat.cpuTicks, stat.minorFaults, stat.majorFaults, stat.childActivity].join() : '';
  } catch {
    return '';
  }
}

/**
 * Uses the kernel's counters to tell a hang from long work, in a process that is too busy to respond. Time is counted in
 * checks, so a stall of the watching process is not mistaken for a hang.
 */
export class HangDetector {
  private ageMs = 0;
  private idleMs = 0;
  private lastCounters = '';

  constructor(
    private readonly pid: number | undefined,
    private readonly limits: HangLimits,
  ) {}

  recordActivity(): void {
    this.idleMs = 0;
  }

  hasHungAfter(stepMs: number): boolean {
    const counters = activityCounters(this.pid);
    this.idleMs = counters === this.lastCounters ? this.idleMs + stepMs : 0;
    this.lastCounters = counters;
    this.ageMs += stepMs;
    return this.idleMs > this.limits.stallMs || this.ageMs > this.limits.deadlineMs;
  }
}

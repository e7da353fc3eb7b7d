import { readFileSync } from 'node:fs';
import { parseProcessStat } from './proc-stat.js';

export interface HangLimits {
  /** How long the process may do nothing at all. */
  stallMs: number;
  deadlineMs: number;
}

export const LOAD_LIMITS: HangLimits = { stallMs: 10_000, deadlineMs: 300_000 };
/** A process that outlives SIGKILL by this long is held by a driver. */
export const KILL_GRACE_MS = 5000;

export function describeUnkillable(what: string, pid: number | undefined): string {
  return `${what} (pid ${pid}) cannot be killed, so a driver holds it, and no other is started until it has gone`;
}

export const UNKILLABLE_REMEDY = 'look in `sudo dmesg` for the fault, and reboot';

/** Its page faults and CPU time, which move for as long as it does any work. */
function workDone(pid: number | undefined): string {
  try {
    const facts = parseProcessStat(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return facts ? [facts.cpuTicks, facts.minorFaults, facts.majorFaults, facts.childrensWork].join() : '';
  } catch {
    return '';
  }
}

/**
 * Tells a hang from long work in a process that cannot answer, by the kernel's word. Time is counted in checks, so that
 * a watcher which was itself held up blames nobody.
 */
export class HangDetector {
  private ageMs = 0;
  private idleMs = 0;
  private lastWork = '';

  constructor(
    private readonly pid: number | undefined,
    private readonly limits: HangLimits,
  ) {}

  heardFrom(): void {
    this.idleMs = 0;
  }

  hasHungAfter(stepMs: number): boolean {
    const work = workDone(this.pid);
    this.idleMs = work === this.lastWork ? this.idleMs + stepMs : 0;
    this.lastWork = work;
    this.ageMs += stepMs;
    return this.idleMs > this.limits.stallMs || this.ageMs > this.limits.deadlineMs;
  }
}

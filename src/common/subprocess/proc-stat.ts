import { readText } from '../sysfs.js';

interface ProcessStat {
  parent: number;
  /** Distinguishes a process from a later one with the same pid. */
  startTicks: number;
  /** User and system time, of all its threads. */
  cpuTicks: number;
  minorFaults: number;
  /** Pages that had to be fetched from swap or disk. */
  majorFaults: number;
  /** The sum of the faults and ticks of the children that it has waited for. */
  childActivity: number;
}

/** From `/proc/PID/stat`. Null for a zombie. */
export function parseProcessStat(stat: string): ProcessStat | null {
  // The program's name comes before these, and may contain spaces and brackets.
  const [state, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // Numbered as in proc(5).
  const field = (number: number): number => Number(rest[number - 4]);
  if (state === 'Z') return null;
  return {
    parent: field(4),
    startTicks: field(22),
    cpuTicks: field(14) + field(15),
    minorFaults: field(10),
    majorFaults: field(12),
    childActivity: field(11) + field(13) + field(16) + field(17),
  };
}

/** Null for a process that has ended. Pids belong to this machine, so `platform.root` does not apply. */
export async function readProcess(pid: number): Promise<ProcessStat | null> {
  const stat = await readText(`/proc/${pid}/stat`);
  return stat === null ? null : parseProcessStat(stat);
}

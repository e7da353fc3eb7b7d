import { readText } from './sysfs.js';

export interface ProcessFacts {
  parent: number;
  /** With the id, this tells a process from a later one that was given the same id. */
  startTicks: number;
}

/** Null for a process that has ended. Ids belong to this machine, so `platform.root` does not apply. */
export async function readProcess(pid: number): Promise<ProcessFacts | null> {
  const stat = await readText(`/proc/${pid}/stat`);
  // The program's name comes before these, and may hold spaces and brackets.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields && fields[0] !== 'Z' ? { parent: Number(fields[1]), startTicks: Number(fields[19]) } : null;
}

import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { currentLoad } from 'systeminformation/cpu-current-load';
import { fsSize } from 'systeminformation/fs-size';
import { mem } from 'systeminformation/mem';
import { round } from '../statistics.js';
import type { Disk, Memory } from './reading.js';

export interface CpuLoad {
  totalPct: number;
  /** Only the cores that are on. */
  coresPct: number[];
}

export function toMb(bytes: number): number {
  return Math.round(bytes / 2 ** 20);
}

export async function readMemory(): Promise<Memory | null> {
  const memory = await mem();
  if (!memory?.total) return null;
  return {
    totalMb: toMb(memory.total),
    availableMb: toMb(memory.available),
    swapTotalMb: toMb(memory.swaptotal),
    swapUsedMb: toMb(memory.swapused),
    swapInPagesPerS: memory.swapin_sec ?? null,
    swapOutPagesPerS: memory.swapout_sec ?? null,
  };
}

export class CpuLoadMeter {
  private latestWallMs: number | null = null;

  /** Since the last call. */
  async read(): Promise<CpuLoad | null> {
    // The library's first answer covers the time since boot, and when the date is set back it repeats its last one.
    const isCurrent = this.latestWallMs !== null && Date.now() >= this.latestWallMs;
    this.latestWallMs = Math.max(this.latestWallMs ?? 0, Date.now());
    const load = await currentLoad();
    const percent = (value: number): number => round(Math.min(100, Math.max(0, value)), 0);
    return isCurrent
      ? { totalPct: percent(load.currentLoad), coresPct: load.cpus.map((core) => percent(core.load)) }
      : null;
  }
}

/** A folder that does not exist yet will be on its parent's device. */
async function deviceOf(path: string): Promise<number | null> {
  const stats = await stat(path).catch(() => null);
  return stats?.dev ?? (dirname(path) === path ? null : deviceOf(dirname(path)));
}

/** Null for a folder in memory, which the library does not list. */
export async function readDisk(folder: string): Promise<Disk | null> {
  const [device, disks] = await Promise.all([deviceOf(folder), fsSize()]);
  for (const { mount, size, available } of disks) {
    if ((await deviceOf(mount)) === device) return { totalMb: toMb(size), freeMb: toMb(available) };
  }
  return null;
}

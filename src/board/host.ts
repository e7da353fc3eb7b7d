import { stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { currentLoad } from 'systeminformation/cpu-current-load';
import { mem } from 'systeminformation/mem';
import { round } from '../common/statistics.js';
import type { Disk, Memory } from '../common/types/board.js';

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

/** The folder, or the one in which it would be made. Throws what making or writing it would. */
export async function nearestFolder(path: string): Promise<string> {
  try {
    await stat(`${path}/`);
    return path;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    return nearestFolder(dirname(path));
  }
}

/** Asks the folder itself, as systeminformation's list of mounts lacks tmpfs and the root of a chroot. */
export async function readDisk(folder: string): Promise<Disk> {
  const { blocks, bavail, bsize } = await statfs(await nearestFolder(folder));
  return { totalMb: toMb(blocks * bsize), freeMb: toMb(bavail * bsize) };
}

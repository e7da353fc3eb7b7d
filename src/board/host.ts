import { stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { currentLoad } from 'systeminformation/cpu-current-load';
import { mem } from 'systeminformation/mem';
import { codeOf } from '../common/errors.js';
import { round } from '../common/statistics.js';
import type { Sysfs } from '../common/sysfs.js';
import { monotonicMs } from '../common/time.js';
import type { Disk, Memory, Pressure } from '../common/types/board.js';

export interface CpuLoad {
  totalPct: number;
  /** Only the cores that are online. */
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

  /** Returns the load since the last call. */
  async read(): Promise<CpuLoad | null> {
    // The library's first result covers the time since boot, and it repeats its last result when the date is set back.
    const isCurrent = this.latestWallMs !== null && Date.now() >= this.latestWallMs;
    this.latestWallMs = Math.max(this.latestWallMs ?? 0, Date.now());
    const load = await currentLoad();
    const percent = (value: number): number => round(Math.min(100, Math.max(0, value)), 0);
    return isCurrent
      ? { totalPct: percent(load.currentLoad), coresPct: load.cpus.map((core) => percent(core.load)) }
      : null;
  }
}

/** Returns the folder, or its nearest parent that exists. Throws errors such as ENOTDIR and EACCES. */
export async function nearestFolder(path: string): Promise<string> {
  try {
    await stat(`${path}/`);
    return path;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    return nearestFolder(dirname(path));
  }
}

/** Uses statfs, since systeminformation's list of mounts lacks tmpfs and the root of a chroot. */
export async function readDisk(folder: string): Promise<Disk> {
  const { blocks, bavail, bsize } = await statfs(await nearestFolder(folder));
  return { totalMb: toMb(blocks * bsize), freeMb: toMb(bavail * bsize) };
}

/** Measures pressure stall information from the kernel's totals, since its shortest average lags by ten seconds. */
export class PressureMeter {
  private readonly last = new Map<string, { atMs: number; waitedMs: number }>();

  constructor(private readonly sysfs: Sysfs) {}

  async read(): Promise<Pressure> {
    const [cpuPct, memoryPct, ioPct] = await Promise.all([
      this.shareOf('cpu'),
      this.shareOf('memory'),
      this.shareOf('io'),
    ]);
    return { cpuPct, memoryPct, ioPct };
  }

  private async shareOf(resource: string): Promise<number | null> {
    const totalUs = /^some .*total=(\d+)/.exec((await this.sysfs.text(`proc/pressure/${resource}`)) ?? '')?.[1];
    if (totalUs === undefined) return null;
    const now = { atMs: monotonicMs(), waitedMs: Number(totalUs) / 1000 };
    const before = this.last.get(resource);
    this.last.set(resource, now);
    return before ? round(Math.min(100, (100 * (now.waitedMs - before.waitedMs)) / (now.atMs - before.atMs)), 1) : null;
  }
}

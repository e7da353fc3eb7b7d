import { round } from '../common/statistics.js';
import type { Sysfs } from '../common/sysfs.js';
import { monotonicMs } from '../common/time.js';
import type { Pressure } from '../common/types/board.js';

/** Works from the kernel's totals, as its own shortest average takes ten seconds to follow a change. */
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

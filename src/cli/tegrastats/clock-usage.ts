import { Range } from './range.js';

/** Well clear of the jitter in tegrastats' readings. */
const LOW_SHARE_OF_TOP = 0.8;

/** Counts samples by clock, since what is low is known only once the whole log has shown what is high. */
export class ClockUsage {
  readonly range = new Range();
  private readonly samplesAt = { cool: new Map<number, number>(), hot: new Map<number, number>() };

  /** No module is locked at or under `idleMhz`, so a log that never leaves it is low throughout. */
  constructor(private readonly idleMhz: number) {}

  get lowBelowMhz(): number {
    return Math.max(this.idleMhz + 1, Math.round(this.range.highest * LOW_SHARE_OF_TOP));
  }

  add(mhz: number | null, isHot: boolean): void {
    if (mhz === null) return;
    this.range.add(mhz);
    const counts = this.samplesAt[isHot ? 'hot' : 'cool'];
    counts.set(mhz, (counts.get(mhz) ?? 0) + 1);
  }

  /** Of the samples that show this clock. */
  lowShare(when: 'cool' | 'hot'): number {
    const low = [...this.samplesAt[when]].filter(([mhz]) => mhz < this.lowBelowMhz);
    return low.reduce((sum, [, samples]) => sum + samples, 0) / (this.range.count || 1);
  }
}

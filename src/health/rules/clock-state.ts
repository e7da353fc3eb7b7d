import { type BoardReading, CLOCK_NAMES, type ClockName } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { Sample } from '../sample.js';

/** A measured clock is usually a little below its nominal value. */
const SAME_CLOCK = 0.95;
const DROPPED_CLOCK = 0.85;

/** The clocks whose maximum is lower than when they were locked. */
export function cappedClocks({ clocks }: BoardReading): ClockName[] {
  return CLOCK_NAMES.filter((name) => {
    const { maxMhz, ceilingAtLockMhz } = clocks[name];
    return maxMhz !== null && ceilingAtLockMhz !== null && maxMhz < SAME_CLOCK * ceilingAtLockMhz;
  });
}

export function hasDropped(mhz: number | null, fromMhz: number | null): boolean {
  return mhz !== null && fromMhz !== null && mhz < DROPPED_CLOCK * fromMhz;
}

export function gpuMhzOf({ reading }: Sample): number | null {
  return reading.board.gpu_mhz;
}

export function clockValues({ clocks }: BoardReading): FindingCandidate['values'] {
  return {
    gpu_mhz: clocks.gpu.mhz,
    gpu_max_mhz: clocks.gpu.ceilingAtLockMhz ?? clocks.gpu.maxMhz,
    cpu_mhz: clocks.cpu.mhz,
    cpu_max_mhz: clocks.cpu.ceilingAtLockMhz ?? clocks.cpu.maxMhz,
  };
}

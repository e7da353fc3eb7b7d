import { type BoardReading, CLOCK_NAMES, type ClockName } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { Second } from '../sample.js';

/** Readings sit a little under the nominal clock. */
const SAME_CLOCK = 0.95;
const FALLEN_CLOCK = 0.85;

/** The clocks whose ceiling is lower than when they were locked. */
export function cappedClocks({ clocks }: BoardReading): ClockName[] {
  return CLOCK_NAMES.filter((name) => {
    const { maxMhz, ceilingAtLockMhz } = clocks[name];
    return maxMhz !== null && ceilingAtLockMhz !== null && maxMhz < SAME_CLOCK * ceilingAtLockMhz;
  });
}

export function hasFallen(mhz: number | null, fromMhz: number | null): boolean {
  return mhz !== null && fromMhz !== null && mhz < FALLEN_CLOCK * fromMhz;
}

export function gpuMhzOf({ reading }: Second): number | null {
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

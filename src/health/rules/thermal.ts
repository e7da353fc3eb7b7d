import type { BoardReading, Thermal } from '../../common/types/board.js';
import { count, type Second } from '../sample.js';
import { cappedClocks, clockValues } from './clock-state.js';
import { type Rule, rounded, suspect } from './context.js';

/** At the trip point the kernel lets go and takes hold again every few seconds. */
const THROTTLED_SECONDS = 2;
const NEAR_TRIP_C = 3;

/** The heat of a discrete GPU is not ours while the network runs on the CPU. */
export function relevantThermal(reading: BoardReading, onGpu: boolean): Thermal | null {
  return reading.platform === 'jetson' || onGpu ? reading.thermal : null;
}

/** Whether heat is cutting clocks. Warmth alone never counts. */
export function isThrottled({ reading, onGpu }: Pick<Second, 'reading' | 'onGpu'>): boolean {
  const thermal = relevantThermal(reading, onGpu);
  if (!thermal) return false;
  const headroomC = thermal.tightest?.headroomC ?? Number.POSITIVE_INFINITY;
  // A cooling device may be unreadable, or have a name that we do not know.
  const capped = headroomC <= NEAR_TRIP_C && cappedClocks(reading).length > 0;
  return capped || (thermal.throttled ?? headroomC <= 0);
}

export const thermalThrottle: Rule = (evidence) => {
  const reading = evidence.recent.findLast(isThrottled)?.reading;
  if (!reading || count(evidence.recent, isThrottled) < THROTTLED_SECONDS) return null;
  const { tightest, activeCoolers } = reading.thermal;
  const signs = [
    tightest && `${tightest.name} is at ${rounded(tightest.tempC, 1)} °C and throttles at ${tightest.throttleC} °C`,
    activeCoolers.length > 0 && `the kernel has engaged ${activeCoolers.join(', ')}`,
    reading.platform === 'discrete' && 'the driver reports a thermal slowdown',
  ].filter(Boolean);
  return suspect(evidence, 'thermal_throttle', {
    facts: `Heat is cutting the clocks: ${signs.join(', and ')}`,
    values: {
      gpu_c: reading.board.temps_c.gpu ?? null,
      temp_c: tightest?.tempC ?? null,
      throttle_c: tightest?.throttleC ?? null,
      ...clockValues(reading),
    },
    remedy:
      reading.platform === 'jetson'
        ? 'Check the fan, heat sink and airflow, and set clocks.max_fan to true; failing that, lower max_fps or choose a lower clocks.power_mode.'
        : "Check the card's fans and the airflow through the case; failing that, lower max_fps.",
  });
};

import type { BoardReading, Thermal } from '../../common/types/board.js';
import { countSamples, type Sample } from '../sample.js';
import { cappedClocks, clockValues } from './clock-state.js';
import { latencyFinding, type Rule, rounded } from './context.js';

/** At the trip point, the kernel turns throttling on and off every few seconds. */
const MIN_THROTTLED_SAMPLES = 2;
const NEAR_TRIP_C = 3;

/** A discrete GPU's temperature is irrelevant while the network runs on the CPU. */
export function relevantThermal(reading: BoardReading, onGpu: boolean): Thermal | null {
  return reading.platform === 'jetson' || onGpu ? reading.thermal : null;
}

/** Whether heat is lowering the clocks. A high temperature alone does not count. */
export function isThrottled({ reading, onGpu }: Pick<Sample, 'reading' | 'onGpu'>): boolean {
  const thermal = relevantThermal(reading, onGpu);
  if (!thermal) return false;
  const headroomC = thermal.tightest?.headroomC ?? Number.POSITIVE_INFINITY;
  // A cooling device may be unreadable, or have a name that we do not know.
  const capped = headroomC <= NEAR_TRIP_C && cappedClocks(reading).length > 0;
  return capped || (thermal.throttled ?? headroomC <= 0);
}

export const thermalThrottle: Rule = (context) => {
  const reading = context.window.findLast(isThrottled)?.reading;
  if (!reading || countSamples(context.window, isThrottled) < MIN_THROTTLED_SAMPLES) return null;
  const { tightest, activeCoolers } = reading.thermal;
  const symptoms = [
    tightest && `${tightest.name} is at ${rounded(tightest.tempC, 1)} °C and throttles at ${tightest.throttleC} °C`,
    activeCoolers.length > 0 && `the kernel has engaged ${activeCoolers.join(', ')}`,
    reading.platform === 'discrete' && 'the driver reports a thermal slowdown',
  ].filter(Boolean);
  return latencyFinding(context, 'thermal_throttle', {
    description: `Heat is throttling the clocks: ${symptoms.join(', and ')}`,
    values: {
      gpu_c: reading.board.temps_c.gpu ?? null,
      temp_c: tightest?.tempC ?? null,
      throttle_c: tightest?.throttleC ?? null,
      ...clockValues(reading),
    },
    remedy:
      reading.platform === 'jetson'
        ? 'Check the fan, heat sink and airflow, and set clocks.max_fan to true; if that is not enough, lower max_fps or choose a lower clocks.power_mode.'
        : "Check the card's fans and the airflow through the case; if that is not enough, lower max_fps.",
  });
};

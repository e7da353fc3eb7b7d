import { median, quantile, round } from '../../common/statistics.js';
import { WAKE_MODES, type WakeChoice, type WakeMode } from '../../common/types/model.js';
import type { ReplayStep } from '../addon.js';
import { type Detector, warmUpImage } from './detector.js';

type WakeTrials = Partial<Record<WakeMode, number[]>>;

const GAP_MS = 33;
const MAX_GAP_MS = 200;
/** Wake-ups may take a tenth of the device's time, so the mode `whole` needs a gap of this many runs. */
const RUNS_PER_GAP = 12;
const TIME_BUDGET_MS = 2500;
const MIN_ROUNDS = 7;
const MARGIN_OVER_OFF = { gain: 0.03, wins: 0.75 };
/** This is smaller, as most of the cost is the busy core, which the mode `tiny` already needs. */
const MARGIN_OVER_CHEAPER = { gain: 0.01, wins: 0.6 };
const MAX_SPREAD = 1.25;
/** The loop needs this many arrivals to estimate the frame interval. */
export const LEAD_IN: ReplayStep = { optimisation: 'graph', wake: 'off', frames: 3 };

/** A costlier mode has to beat the best so far by a margin, and in most rounds. */
export function cheapestThatHelps(trials: WakeTrials): WakeMode {
  return WAKE_MODES.reduce((best, mode) => {
    const [times, bestTimes] = [trials[mode] ?? [], trials[best] ?? []];
    const wins = times.filter((ms, turn) => ms < (bestTimes[turn] ?? 0)).length;
    const margin = best === 'off' ? MARGIN_OVER_OFF : MARGIN_OVER_CHEAPER;
    const helps = median(times) < median(bestTimes) * (1 - margin.gain) && wins >= times.length * margin.wins;
    return helps ? mode : best;
  });
}

/** Other work, such as a system that is still booting, can hide what a wake-up gains. */
function wasDisturbed(trials: WakeTrials): boolean {
  return Object.values(trials).some((times) => quantile(times, 0.75) > quantile(times, 0.25) * MAX_SPREAD);
}

/** Tries the modes in turn, frame by frame, so that a drift in the machine's speed affects all equally. */
export async function measureWake(detector: Detector): Promise<{ choice: WakeChoice; disturbed: boolean }> {
  const { addon, loop, frameMs } = detector;
  const wholeFits = frameMs * RUNS_PER_GAP <= MAX_GAP_MS;
  const modes = WAKE_MODES.filter((mode) => wholeFits || mode !== 'whole');
  const gapMs = wholeFits ? Math.max(GAP_MS, frameMs * RUNS_PER_GAP) : GAP_MS;
  const rounds = Math.max(MIN_ROUNDS, Math.floor(TIME_BUDGET_MS / modes.length / (gapMs + frameMs)));
  const steps = Array.from({ length: rounds }, () =>
    modes.map((wake) => ({ optimisation: 'graph', wake, frames: 1 }) as const),
  );
  const plan = { steps: [LEAD_IN, ...steps.flat()], gapMs, busyGap: false };
  const record = await loop.replayGaps([warmUpImage(addon)], plan);

  const totals = record.samples.slice(LEAD_IN.frames).map((sample) => sample.totalMs);
  const trials = Object.fromEntries(
    modes.map((mode, turn) => [mode, totals.filter((_, index) => index % modes.length === turn)]),
  );
  const measured_ms = Object.fromEntries(
    Object.entries(trials).map(([mode, times]) => [mode, round(median(times), 3)]),
  );
  return {
    choice: { mode: cheapestThatHelps(trials), chosen_by: 'measurement', measured_ms },
    disturbed: wasDisturbed(trials),
  };
}

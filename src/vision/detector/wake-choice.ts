import { median, quantile, round } from '../../common/statistics.js';
import type { WakeChoice } from '../../common/types/model.js';
import { WAKE_MODES, type WakeMode } from '../../common/types/model.js';
import type { ReplayStep } from '../addon.js';
import { type Detector, warmUpPicture } from './detector.js';

export type WakeTrials = Partial<Record<WakeMode, number[]>>;

const GAP_MS = 33;
const LONGEST_GAP_MS = 200;
/** Wake-ups may take a tenth of the device's time, so a whole one needs a gap of this many runs. */
const RUNS_PER_GAP = 12;
const TIME_ALLOWED_MS = 2500;
const FEWEST_ROUNDS = 7;
const TO_WAKE_AT_ALL = { gain: 0.03, wins: 0.75 };
/** Most of the cost is the running core, which a tiny wake-up pays already. */
const TO_WAKE_MORE = { gain: 0.01, wins: 0.6 };
const WIDEST_SPREAD = 1.25;
/** The loop needs this many arrivals to learn a rhythm. */
export const LEAD_IN: ReplayStep = { optimisation: 'graph', wake: 'off', frames: 3 };

/** A costlier mode has to beat the one in hand by a margin, and in most rounds. */
export function cheapestThatHelps(trials: WakeTrials): WakeMode {
  return WAKE_MODES.reduce((best, mode) => {
    const [ours, theirs] = [trials[mode] ?? [], trials[best] ?? []];
    const wins = ours.filter((ms, turn) => ms < (theirs[turn] ?? 0)).length;
    const least = best === 'off' ? TO_WAKE_AT_ALL : TO_WAKE_MORE;
    const helps = median(ours) < median(theirs) * (1 - least.gain) && wins >= ours.length * least.wins;
    return helps ? mode : best;
  });
}

/** Other work, such as a system that is still booting, can hide what a wake-up gains. */
function wasDisturbed(trials: WakeTrials): boolean {
  return Object.values(trials).some((times) => quantile(times, 0.75) > quantile(times, 0.25) * WIDEST_SPREAD);
}

/** Tries the modes in turn, frame by frame, so that a drift in the machine's speed touches all alike. */
export async function measureWake({
  addon,
  loop,
  frameMs,
}: Detector): Promise<{ choice: WakeChoice; disturbed: boolean }> {
  const wholeFits = frameMs * RUNS_PER_GAP <= LONGEST_GAP_MS;
  const modes = WAKE_MODES.filter((mode) => wholeFits || mode !== 'whole');
  const gapMs = wholeFits ? Math.max(GAP_MS, frameMs * RUNS_PER_GAP) : GAP_MS;
  const rounds = Math.max(FEWEST_ROUNDS, Math.floor(TIME_ALLOWED_MS / modes.length / (gapMs + frameMs)));
  const steps = Array.from({ length: rounds }, () =>
    modes.map((wake) => ({ optimisation: 'graph', wake, frames: 1 }) as const),
  );
  const record = await loop.replayGaps([warmUpPicture(addon)], {
    steps: [LEAD_IN, ...steps.flat()],
    gapMs,
    busyGap: false,
  });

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

import { cpus } from 'node:os';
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
const MAX_LOAD_OF_OTHERS = 0.5;
/** Another program on the GPU can slow every frame alike, which neither the spread nor the cores' load shows. */
const MAX_SLOWDOWN = 2;
/** The loop needs this many arrivals to estimate the frame interval. */
export const LEAD_IN: ReplayStep = { optimisation: 'graph', wake: 'off', frames: 3 };

function beats(times: number[], otherTimes: number[], margin: typeof MARGIN_OVER_OFF): boolean {
  const wins = times.filter((ms, turn) => ms < (otherTimes[turn] ?? 0)).length;
  return median(times) < median(otherTimes) * (1 - margin.gain) && wins >= times.length * margin.wins;
}

/** A costlier mode has to beat the best so far by a margin, and in most rounds. */
export function cheapestThatHelps(trials: WakeTrials): WakeMode {
  return WAKE_MODES.reduce((best, mode) =>
    beats(trials[mode] ?? [], trials[best] ?? [], best === 'off' ? MARGIN_OVER_OFF : MARGIN_OVER_CHEAPER) ? mode : best,
  );
}

/** Other work, such as a system that is still booting, can hide what a wake-up gains. */
function wasDisturbed(times: number[]): boolean {
  return quantile(times, 0.75) > quantile(times, 0.25) * MAX_SPREAD;
}

/** Returns a function that says whether other programs have kept the cores busy since this call. */
function watchLoad(): () => boolean {
  const read = (): { othersMs: number; allMs: number } => {
    const { user, system } = process.cpuUsage();
    const cores = cpus().map(({ times }) => ({ busyMs: times.user + times.nice + times.sys, idleMs: times.idle }));
    const busyMs = cores.reduce((sum, core) => sum + core.busyMs, 0);
    return { othersMs: busyMs - (user + system) / 1000, allMs: cores.reduce((sum, core) => sum + core.idleMs, busyMs) };
  };
  const start = read();
  return () => {
    const end = read();
    // The kernel counts in ticks, so a short time says nothing.
    return end.othersMs - start.othersMs > MAX_LOAD_OF_OTHERS * Math.max(end.allMs - start.allMs, TIME_BUDGET_MS);
  };
}

/** Tries the variants in turn, frame by frame, so that a drift in the machine's speed affects all equally. */
async function timeInTurn(
  { addon, loop, frameMs }: Detector,
  variants: Pick<ReplayStep, 'wake' | 'spinWait'>[],
  pace: { gapMs: number; inSurfaces: boolean },
): Promise<number[][]> {
  const rounds = Math.max(MIN_ROUNDS, Math.floor(TIME_BUDGET_MS / variants.length / (pace.gapMs + frameMs)));
  const steps = Array.from({ length: rounds }, () =>
    variants.map((variant) => ({ ...LEAD_IN, ...variant, frames: 1 })),
  );
  const plan = { steps: [LEAD_IN, ...steps.flat()], busyGap: false, ...pace };
  const record = await loop.replayGaps([warmUpImage(addon)], plan);
  const totals = record.samples.slice(LEAD_IN.frames).map((sample) => sample.totalMs);
  return variants.map((_, turn) => totals.filter((_, index) => index % variants.length === turn));
}

/** Runs one frame with this way of waiting, which the detector then keeps. */
export async function useSpinWait({ addon, loop }: Detector, spinWait: boolean): Promise<void> {
  const steps = [{ ...LEAD_IN, frames: 1, spinWait }];
  await loop.replayGaps([warmUpImage(addon)], { steps, gapMs: 0, busyGap: false });
}

/**
 * Chooses the wake-up, and on an integrated GPU also whether to spin while a frame is inferred. `inSurfaces` says that
 * the cameras leave their frames in GPU memory.
 */
export async function measureWake(
  detector: Detector,
  inSurfaces: boolean,
): Promise<{ choice: WakeChoice; disturbed: boolean }> {
  const { frameMs } = detector;
  const wholeFits = frameMs * RUNS_PER_GAP <= MAX_GAP_MS;
  const modes = WAKE_MODES.filter((mode) => wholeFits || mode !== 'whole');
  const pace = { gapMs: wholeFits ? Math.max(GAP_MS, frameMs * RUNS_PER_GAP) : GAP_MS, inSurfaces };
  const wasLoaded = watchLoad();
  const times = await timeInTurn(
    detector,
    modes.map((wake) => ({ wake })),
    pace,
  );

  const trials = modes.map((mode, turn) => [mode, times[turn] ?? []] as const);
  const best = cheapestThatHelps(Object.fromEntries(trials));
  const wasSlowed = times.every((totals) => median(totals) > frameMs * MAX_SLOWDOWN);
  const disturbed = times.some(wasDisturbed) || wasSlowed || wasLoaded();
  const choice: WakeChoice = {
    // Only a clean trial can show that the wake-up is useless.
    mode: disturbed && best === 'off' ? 'tiny' : best,
    chosen_by: 'measurement',
    measured_ms: Object.fromEntries(trials.map(([mode, totals]) => [mode, round(median(totals), 3)])),
  };
  if (detector.integrated) {
    const waits = [false, true].map((spinWait) => ({ wake: choice.mode, spinWait }));
    const [sleeping = [], spinning = []] = await timeInTurn(detector, waits, pace);
    choice.spin_wait = beats(spinning, sleeping, MARGIN_OVER_OFF);
    await useSpinWait(detector, choice.spin_wait);
  }
  return { choice, disturbed };
}

import { median, round } from '../common/statistics.js';
import type { StageLatency } from '../common/types/detections.js';
import type { Cause } from '../common/types/findings.js';
import { perStage } from './frame-stats.js';

/** The best latency that one camera's frames have kept up in one set-up and power mode. */
export interface Baseline {
  ms: StageLatency;
  /** The clocks at the time. */
  cpuMhz: number | null;
  gpuMhz: number | null;
  /** Whether it held for the whole of `SUSTAINED_S`. */
  sustained: boolean;
  /** What was wrong while it was taken, and may have cost time. */
  handicaps: Cause[];
}

/** One second's figures. */
export type BaselineSample = Omit<Baseline, 'sustained'>;

const SUSTAINED_S = 30;
const FIRST_S = 4;
/** Smaller gains are not worth a write to a memory card. */
const LEAST_GAIN = 0.98;
/** A provisional figure gives way to a sounder one that is up to this much slower. */
const MOST_CONCESSION = 1.3;

export function isProvisional({ sustained, handicaps }: Baseline): boolean {
  return !sustained || handicaps.length > 0;
}

function summarise(samples: BaselineSample[]): Baseline {
  const clock = (name: 'cpuMhz' | 'gpuMhz'): number | null => {
    const known = samples.flatMap((sample) => sample[name] ?? []);
    return known.length > 0 ? median(known) : null;
  };
  const seen = samples.flatMap(({ handicaps }) => handicaps);
  return {
    ms: perStage((stage) => round(median(samples.map(({ ms }) => ms[stage])), 3)),
    cpuMhz: clock('cpuMhz'),
    gpuMhz: clock('gpuMhz'),
    sustained: samples.length >= SUSTAINED_S,
    handicaps: [...new Set(seen)].filter((cause) => seen.filter((one) => one === cause).length * 2 >= samples.length),
  };
}

function isRelieved(held: Baseline, candidate: Baseline): boolean {
  return held.handicaps.some((cause) => !candidate.handicaps.includes(cause));
}

function supersedes(candidate: Baseline, held: Baseline): boolean {
  const relieved = isRelieved(held, candidate);
  const ratio = candidate.ms.total / held.ms.total;
  if (ratio < LEAST_GAIN) return candidate.sustained || !held.sustained || relieved;
  const isSounder = relieved || (candidate.sustained && !held.sustained);
  return isSounder && !isRelieved(candidate, held) && ratio < MOST_CONCESSION;
}

/** Follows the seconds, and keeps the best of them. A slowdown never raises a firm baseline, however long it lasts. */
export class BaselineLearner {
  private samples: BaselineSample[] = [];

  constructor(public best: Baseline | null) {}

  /** Says whether the baseline changed. */
  add(sample: BaselineSample): boolean {
    this.samples = [...this.samples.slice(1 - SUSTAINED_S), sample];
    if (this.samples.length < FIRST_S) return false;
    const held = this.best;
    const latest = summarise(this.samples.slice(-FIRST_S));
    // Once a handicap has gone, the seconds that suffered from it have nothing more to tell.
    const startsAfresh = held !== null && isRelieved(held, latest) && supersedes(latest, held);
    if (startsAfresh) this.samples = this.samples.slice(-FIRST_S);
    const candidate = summarise(this.samples);
    if (held && !supersedes(candidate, held)) return false;
    // What beats a figure that was free of a handicap has lost nothing to that handicap.
    const handicaps = candidate.handicaps.filter((cause) => held?.handicaps.includes(cause) ?? true);
    this.best = { ...candidate, handicaps };
    return true;
  }
}

import { round } from '../../common/statistics.js';
import type { BoardReading } from '../../common/types/board.js';
import type { Cause, FindingCandidate } from '../../common/types/findings.js';
import type { Settings } from '../../config/settings.js';
import type { VisionReady } from '../../vision/protocol.js';
import type { Baselines } from '../baselines.js';
import type { Second } from '../sample.js';
import { exceeds, type Slowdown, type SlowdownLimits } from '../slowdown.js';

export const WINDOW_SECONDS = 5;
export const MAJORITY = 3;

/** All that the rules may go by. */
export interface Evidence {
  settings: Pick<Settings, 'clocks' | 'latency'>;
  vision: VisionReady | null;
  onGpu: boolean;
  reading: BoardReading;
  /** The last few seconds. */
  recent: Second[];
  /** The last few seconds that had a result: the same ones, unless frames are rare. */
  working: Second[];
  /** As `working`, but back to half a minute's worth. */
  history: Second[];
  slowdown: Slowdown | null;
  /** The network's best second since the vision process warmed up. */
  fastestInferMs: number;
  acrossModes: ReturnType<Baselines['acrossModes']>;
  /** Over-current events a second that have lately done latency no harm. */
  harmlessOverCurrentRate: number;
  stands(cause: Cause): boolean;
}

/** `others` are the causes that the rules before it suspect. */
export type Rule = (evidence: Evidence, others: Cause[]) => FindingCandidate | null;

/** Enough to count where a cause is in plain sight. */
const NOTICEABLE: SlowdownLimits = { middle: 1.3, quarter: 1.6, leastMs: 0.3 };
const NOTICEABLE_OVER_TARGET: SlowdownLimits = { middle: 1.1, quarter: 1.6, leastMs: 0.1 };
const LENIENCY = 0.7;

/** A finding that stands is held to lower limits than a new one, so that a figure on the limit does not flap. */
export function leniencyFor(evidence: Evidence, cause: Cause): number {
  return evidence.stands(cause) ? LENIENCY : 1;
}

export function isOverTarget({ settings, slowdown }: Evidence, share = 1): boolean {
  const target = settings.latency.target_ms;
  return slowdown !== null && target !== 'auto' && slowdown.totalMs > target * share;
}

/** The slowdown, if there is one for this cause to explain. */
export function noticedBy(evidence: Evidence, cause: Cause): Slowdown | null {
  const { slowdown } = evidence;
  const limits = isOverTarget(evidence) ? NOTICEABLE_OVER_TARGET : NOTICEABLE;
  return slowdown && exceeds(slowdown, limits, leniencyFor(evidence, cause)) ? slowdown : null;
}

/** Whether this cause has been there for as long as the baseline, which therefore cannot show its cost. */
export function isInBaseline({ slowdown }: Evidence, cause: Cause): boolean {
  return slowdown?.handicaps.includes(cause) ?? false;
}

export function rounded(value: number | null | undefined, digits = 0): number | null {
  return value === null || value === undefined ? null : round(value, digits);
}

export function inMs(value: number): string {
  return `${round(value, value < 10 ? 2 : 1)} ms`;
}

function describeLatency({ totalMs, baseline, excessMs, quarterExcessMs }: Slowdown): string {
  const against = `against a baseline of ${inMs(baseline.total)}`;
  return quarterExcessMs > 2 * excessMs && quarterExcessMs > (NOTICEABLE.quarter - 1) * baseline.total
    ? `a quarter of the frames take ${inMs(baseline.total + quarterExcessMs)} or more ${against}`
    : `latency is ${inMs(totalMs)} ${against}`;
}

/** Completes a rule's facts, which lack a full stop, with what latency is doing. */
export function suspect(
  evidence: Evidence,
  cause: Cause,
  { facts, values, remedy }: Pick<FindingCandidate, 'values' | 'remedy'> & { facts: string },
): FindingCandidate {
  const { slowdown } = evidence;
  const noticed = noticedBy(evidence, cause);
  return {
    cause,
    camera: null,
    values: { ...values, latency_ms: rounded(slowdown?.totalMs, 2), baseline_ms: rounded(slowdown?.baseline.total, 2) },
    evidence: noticed ? `${facts}; ${describeLatency(noticed)}.` : `${facts}.`,
    remedy,
  };
}

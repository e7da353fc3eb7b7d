import type { Cause, Finding, FindingCandidate } from '../common/types/findings.js';

export interface FindingChange {
  type: 'finding_raised' | 'finding_cleared';
  finding: Finding;
}

/** How long a suspicion must last to be raised, and be gone to be cleared. Halves, as it is judged each second. */
const USUAL = { raiseMs: 1500, clearMs: 2500 };
const AT_ONCE = { raiseMs: 0, clearMs: 1500 };
const PATIENCE: Partial<Record<Cause, typeof USUAL>> = {
  camera_lost: AT_ONCE,
  zero_copy_failed: AT_ONCE,
  camera_blind: AT_ONCE,
  storage: AT_ONCE,
  cpu_fallback: AT_ONCE,
  detections_capped: AT_ONCE,
  config_refused: AT_ONCE,
  duplicate_device_id: AT_ONCE,
  // A cause gets the first word.
  unexplained: { ...USUAL, raiseMs: 3500 },
};
/** A finding that returns within this time takes twice as long to clear as it did before. */
const RELAPSE_MS = 600_000;
const LONGEST_CLEAR_MS = 300_000;
const CLOCK_STEP_MS = 5000;

interface Case {
  suspicion: FindingCandidate;
  firstMs: number;
  sinceEpochMs: number;
  /** When the suspicion went, while the finding still stands. */
  goneMs: number | null;
  /** Null until it is raised. */
  clearMs: number | null;
}

function findingOf({ suspicion: { cause, camera, ...rest }, sinceEpochMs }: Case): Finding {
  return { cause, camera, since: new Date(sinceEpochMs).toISOString(), ...rest };
}

/** Turns suspicions, which come and go, into findings that do not flap. */
export class ActiveFindings {
  // Both are bounded by the number of causes and cameras.
  private readonly cases = new Map<string, Case>();
  private readonly cleared = new Map<string, { atMs: number; clearMs: number }>();

  constructor(private readonly wallClockMs: () => number = Date.now) {}

  list(): Finding[] {
    return [...this.cases.values()].filter(({ clearMs }) => clearMs !== null).map(findingOf);
  }

  has(cause: Cause): boolean {
    return [...this.cases.values()].some(({ suspicion, clearMs }) => suspicion.cause === cause && clearMs !== null);
  }

  /** Lets the next update clear, with no wait, the findings that are known to be over. */
  hasten(isOver: (suspicion: FindingCandidate) => boolean): void {
    for (const open of this.cases.values()) if (isOver(open.suspicion)) open.goneMs = Number.NEGATIVE_INFINITY;
  }

  /** Takes all that is suspected now. */
  update(suspicions: FindingCandidate[], nowMs: number): FindingChange[] {
    const present = new Map(suspicions.map((suspicion) => [`${suspicion.cause} ${suspicion.camera}`, suspicion]));
    const absent = [...this.cases].filter(([key]) => !present.has(key));
    return [
      ...[...present].flatMap(([key, suspicion]) => this.confirm(key, suspicion, nowMs) ?? []),
      ...absent.flatMap(([key, open]) => this.withdraw(key, open, nowMs) ?? []),
    ];
  }

  private confirm(key: string, suspicion: FindingCandidate, nowMs: number): FindingChange | null {
    const known = this.cases.get(key);
    const firstMs = known?.firstMs ?? nowMs;
    // `since` stays the same, unless the date has been set, as it is on a board that wakes in 1970.
    const epochMs = this.wallClockMs() - (nowMs - firstMs);
    const sinceEpochMs = known && Math.abs(known.sinceEpochMs - epochMs) < CLOCK_STEP_MS ? known.sinceEpochMs : epochMs;
    const open: Case = { suspicion, firstMs, sinceEpochMs, goneMs: null, clearMs: known?.clearMs ?? null };
    this.cases.set(key, open);

    const { raiseMs, clearMs } = PATIENCE[suspicion.cause] ?? USUAL;
    if (open.clearMs !== null || nowMs - firstMs < raiseMs) return null;
    const last = this.cleared.get(key);
    open.clearMs = last && nowMs - last.atMs < RELAPSE_MS ? Math.min(LONGEST_CLEAR_MS, 2 * last.clearMs) : clearMs;
    return { type: 'finding_raised', finding: findingOf(open) };
  }

  private withdraw(key: string, open: Case, nowMs: number): FindingChange | null {
    open.goneMs ??= nowMs;
    if (open.clearMs !== null && nowMs - open.goneMs < open.clearMs) return null;
    this.cases.delete(key);
    if (open.clearMs === null) return null;
    for (const [old, { atMs }] of this.cleared) if (nowMs - atMs >= RELAPSE_MS) this.cleared.delete(old);
    this.cleared.set(key, { atMs: nowMs, clearMs: open.clearMs });
    return { type: 'finding_cleared', finding: findingOf(open) };
  }
}

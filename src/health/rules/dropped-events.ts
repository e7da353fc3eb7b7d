import { monotonicMs } from '../../common/time.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { Outbox } from '../../store/outbox.js';
import type { Records } from '../../store/records.js';

/** Only time connected to the broker counts, so the finding cannot expire unseen during an outage. */
export const REPORTED_FOR_MS = 3_600_000;
/** A broker may refuse the repeated event as too large, which would count as another drop. */
const MIN_REPEAT_GAP_MS = 600_000;
/** The count of dropped events when the finding last cleared. */
const REPORTED_KEY = 'reported_drops';

interface DroppedEventsOptions {
  outbox: Outbox;
  counters: Records;
  isConnected(): boolean;
  /** Sends the finding's `finding_raised` event once more. */
  repeatFinding(): void;
}

/** Decides when the `events_dropped` finding is active. */
export class DroppedEvents {
  private last: { total: number; atMs: number } | null = null;
  private reportedMs = 0;
  private repeatPending = false;
  private repeatedAtMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly options: DroppedEventsOptions) {}

  /** Call it about once a second. */
  check(nowMs: number = monotonicMs()): FindingCandidate[] {
    const { outbox, counters, isConnected, repeatFinding } = this.options;
    const total = outbox.droppedTotal;
    const { waiting, dropped: known } = outbox.counters();
    // A damaged database may have lost the total but kept the reported count.
    if (known !== null && Number(counters.get(REPORTED_KEY)) > total) counters.set(REPORTED_KEY, 0);
    const dropped = total - Number(counters.get(REPORTED_KEY));
    const { last } = this;
    this.last = dropped > 0 ? { total, atMs: nowMs } : null;
    if (dropped <= 0) return [];

    if (last?.total !== total) this.reportedMs = 0;
    else if (isConnected()) this.reportedMs += nowMs - last.atMs;
    // The first `finding_raised` waits in the same full outbox, and may have been dropped too.
    this.repeatPending = last !== null && (this.repeatPending || last.total !== total);
    if (this.repeatPending && isConnected() && waiting === 0 && nowMs - this.repeatedAtMs >= MIN_REPEAT_GAP_MS) {
      this.repeatPending = false;
      this.repeatedAtMs = nowMs;
      repeatFinding();
    }
    if (this.reportedMs >= REPORTED_FOR_MS) {
      counters.set(REPORTED_KEY, total);
      return [];
    }
    return [
      {
        cause: 'events_dropped',
        camera: null,
        values: { dropped, dropped_total: total },
        evidence: `${dropped} ${dropped === 1 ? 'event was' : 'events were'} dropped without reaching the broker.`,
        remedy:
          'If the broker was unreachable, raise outbox.max_mb or outbox.max_age_h. Otherwise look in the log for a ' +
          'storage fault, or for an event that was too large.',
      },
    ];
  }
}

import type { EventBody } from '../common/types/events.js';
import type { Records } from './records.js';

type EventOfRun = EventBody & { run: string };

export interface ClosingEventsOptions {
  records: Records;
  emit(event: EventBody): void;
  isStreaming(camera: string): boolean;
}

/** What an event opens or closes. Track numbers start again with each run, so a stay's key has the run. */
function keyOf(event: EventOfRun): string | null {
  switch (event.type) {
    case 'zone_enter':
    case 'zone_exit':
      return `stay/${event.run}/${event.camera}/${event.zone}/${event.track}`;
    case 'finding_raised':
    case 'finding_cleared':
      return `finding/${event.finding.cause}/${event.finding.camera ?? ''}`;
    case 'camera_lost':
    case 'camera_restored':
      return `camera/${event.camera}`;
    default:
      return null;
  }
}

/** The event that a later run sends, if this one ends first. */
function closingEventOf(event: EventOfRun): EventBody | null {
  switch (event.type) {
    case 'zone_enter': {
      const { camera, zone, track, label, score, box, run } = event;
      const exit = { dwell_s: null, reason: 'lost', entered_run: run } as const;
      return { type: 'zone_exit', camera, zone, track, label, score, box, ...exit };
    }
    case 'finding_raised':
      return { type: 'finding_cleared', finding: event.finding };
    case 'camera_lost':
      return { type: 'camera_restored', camera: event.camera, lost_s: null };
    default:
      return null;
  }
}

/**
 * Each event that begins something is stored together with the event that ends it. So an alarm that a subscriber has
 * switched on is switched off at the next start, even after a kill or a power cut.
 */
export class ClosingEvents {
  /** What this run has opened before the store could be read. Null from then on. */
  private openedEarly: Set<string> | null = new Set();

  constructor(private readonly options: ClosingEventsOptions) {}

  onEvent(event: EventOfRun): void {
    const key = keyOf(event);
    if (key === null || 'entered_run' in event) return;
    const closing = closingEventOf(event);
    if (closing) {
      this.options.records.set(key, closing);
      this.openedEarly?.add(key);
    } else {
      this.options.records.delete(key);
      this.openedEarly?.delete(key);
    }
  }

  /** Call it as soon as the records hold what earlier runs stored. */
  onLoaded(): void {
    const { openedEarly } = this;
    this.openedEarly = null;
    if (!openedEarly) return;
    for (const key of this.options.records.keys()) if (!openedEarly.has(key)) this.close(key);
  }

  /** Call it when a camera's state has changed, after the events of that change. */
  onCameraState(camera: string): void {
    this.close(`camera/${camera}`);
  }

  private close(key: string): void {
    const { records, emit, isStreaming } = this.options;
    const event = records.get(key) as EventBody | null;
    if (!event || (event.type === 'camera_restored' && !isStreaming(event.camera))) return;
    records.delete(key);
    emit(event);
  }
}

import type { Bus } from '../common/bus.js';
import type { EventBody } from '../common/types/events.js';
import type { Records } from './records.js';
import type { Store } from './store.js';

type EventOfRun = EventBody & { run: string };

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

  private readonly streaming = new Set<string>();
  private readonly records: Records;

  constructor(
    private readonly bus: Bus,
    store: Store,
  ) {
    this.records = store.closingEvents;
    store.on('loaded', () => this.onLoaded());
    bus.on('event', (event) => this.onEvent(event));
    bus.on('cameraState', (camera, state) => {
      if (state === 'streaming') this.streaming.add(camera);
      else this.streaming.delete(camera);
      this.close(`camera/${camera}`);
    });
  }

  private onEvent(event: EventOfRun): void {
    const key = keyOf(event);
    if (key === null || 'entered_run' in event) return;
    const closing = closingEventOf(event);
    if (closing) {
      this.records.set(key, closing);
      this.openedEarly?.add(key);
    } else {
      this.records.delete(key);
      this.openedEarly?.delete(key);
    }
  }

  private onLoaded(): void {
    const { openedEarly } = this;
    this.openedEarly = null;
    if (!openedEarly) return;
    for (const key of this.records.keys()) if (!openedEarly.has(key)) this.close(key);
  }

  private close(key: string): void {
    const event = this.records.get(key) as EventBody | null;
    if (!event || (event.type === 'camera_restored' && !this.streaming.has(event.camera))) return;
    this.records.delete(key);
    this.bus.publishEvent(event);
  }
}

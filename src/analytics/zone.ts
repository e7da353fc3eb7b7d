import type { Size } from '../common/geometry.js';
import { lengthOf, polygonContains, type Segment, segmentToNearestEdge } from '../common/geometry.js';
import type { Detection } from '../common/types/detections.js';
import type { ZoneSettings } from '../config/settings.js';
import { anchorPoint, hasClass, marginOf, outlineOf, passes } from './anchor-point.js';
import type { TrackState } from './tracking/tracker.js';

export interface Stay {
  /** The track's latest label that the zone takes. */
  label: string;
  sinceMs: number;
  hasDwelt: boolean;
}

export type ZoneChange = 'enter' | 'dwell' | 'exit';

/** One zone and who is in it. A track enters at the outline, and leaves only once it is a margin outside. */
export class Zone {
  readonly stays = new Map<TrackState, Stay>();
  private outline: Segment[];

  constructor(
    private settings: ZoneSettings,
    private readonly size: Size,
  ) {
    this.outline = outlineOf(settings.points, size);
  }

  /** Those inside stay, until their next position says otherwise. */
  reconfigure(settings: ZoneSettings): void {
    this.settings = settings;
    this.outline = outlineOf(settings.points, this.size);
  }

  admits(object: Pick<Detection, 'label' | 'box'>): boolean {
    return (
      passes(this.settings, object, this.size) && polygonContains(this.outline, anchorPoint(object.box, this.size))
    );
  }

  /** Takes each new position of a track. */
  follow(track: TrackState, onChange: (change: ZoneChange, stay: Stay) => void): void {
    let stay = this.stays.get(track);
    if (!stay) {
      if (!this.admits(track)) return;
      stay = { label: track.label, sinceMs: track.seenAtMs, hasDwelt: false };
      this.stays.set(track, stay);
      onChange('enter', stay);
    }
    if (hasClass(this.settings, track.label)) stay.label = track.label;
    const { dwell_s } = this.settings;
    if (!hasClass(this.settings, stay.label) || this.isClearOutside(track)) {
      this.stays.delete(track);
      onChange('exit', stay);
    } else if (dwell_s !== null && !stay.hasDwelt && track.seenAtMs - stay.sinceMs >= dwell_s * 1000) {
      stay.hasDwelt = true;
      onChange('dwell', stay);
    }
  }

  private isClearOutside({ box }: TrackState): boolean {
    const foot = anchorPoint(box, this.size);
    if (polygonContains(this.outline, foot)) return false;
    const wayBack = segmentToNearestEdge(this.outline, foot);
    return lengthOf(wayBack) > marginOf(this.settings.margin_pct, box, wayBack, this.size);
  }
}

import { isDeepStrictEqual } from 'node:util';
import type { Size } from '../common/geometry.js';
import { round } from '../common/statistics.js';
import type { CountByLabel, CountsBody, Detection, TrackedDetection } from '../common/types/detections.js';
import type { SceneEvent } from '../common/types/events.js';
import type { CameraSettings } from '../config/settings.js';
import { type DetectionFilter, detectionFilter } from './detection-filter.js';
import { Line } from './line.js';
import { withoutDuplicates } from './tracking/observations.js';
import { Tracker, type TrackState } from './tracking/tracker.js';
import { type Stay, Zone, type ZoneChange } from './zone.js';

export type Occupancy = Pick<CountsBody, 'objects' | 'zones'>;

export interface SceneOptions {
  camera: string;
  size: Size;
  nextTrackId(): number;
  onEvent(event: SceneEvent, atMs: number): void;
}

function countByLabel(objects: Iterable<{ label: string }>): CountByLabel {
  const counts = new Map<string, number>();
  for (const { label } of objects) counts.set(label, (counts.get(label) ?? 0) + 1);
  // In one order, so that equal counts are equal text.
  return Object.fromEntries([...counts].sort());
}

/** What one camera sees through one unbroken run of frames of one size. */
export class Scene {
  private readonly tracker: Tracker;
  private sieve: DetectionFilter = () => true;
  private zones = new Map<string, Zone>();
  private lines = new Map<string, Line>();
  private tracks: TrackState[] = [];
  /** The last picture's objects, where pictures are too far apart to follow anything. */
  private untracked: Detection[] | null = null;

  constructor(private readonly options: SceneOptions) {
    this.tracker = new Tracker(options.nextTrackId);
  }

  configure(settings: CameraSettings, atMs: number): void {
    const { size } = this.options;
    this.sieve = detectionFilter(settings, size);
    for (const [name, zone] of this.zones) {
      if (!Object.hasOwn(settings.zones, name)) this.lose(name, zone, [...zone.stays.keys()], atMs);
    }
    this.zones = new Map(
      Object.entries(settings.zones).map(([name, wanted]) => {
        const zone = this.zones.get(name) ?? new Zone(wanted, size);
        zone.reconfigure(wanted);
        return [name, zone];
      }),
    );
    // A line that was moved starts afresh, or those that it was moved over would count.
    this.lines = new Map(
      Object.entries(settings.lines).map(([name, wanted]) => {
        const line = this.lines.get(name);
        return [
          name,
          line && isDeepStrictEqual(line.settings, wanted) ? line : new Line(wanted, size).startFrom(this.tracks),
        ];
      }),
    );
  }

  fits({ width, height }: Size): boolean {
    return width === this.options.size.width && height === this.options.size.height;
  }

  /** Takes the next frame of a stream. `weak` boxes may continue a track, and are not given back. */
  follow(detections: Detection[], weak: Detection[], atMs: number): TrackedDetection[] {
    const kept = detections.filter(this.sieve);
    const { trackOf, tracks, ended } = this.tracker.update(kept, weak.filter(this.sieve), atMs);
    this.tracks = tracks;
    for (const [name, zone] of this.zones) this.lose(name, zone, ended, atMs);
    for (const track of tracks) if (track.seenAtMs === atMs) this.followTrack(track);
    return kept.map((detection, index) => {
      const track = trackOf[index];
      return {
        ...detection,
        track: track?.id ?? null,
        zones: track ? this.zonesWhere((zone) => zone.stays.has(track)) : [],
      };
    });
  }

  /** Takes a picture that stands alone: it has zones, but no tracks or events. */
  place(detections: Detection[]): TrackedDetection[] {
    const kept = detections.filter(this.sieve);
    this.untracked = withoutDuplicates(kept);
    const counted = new Set(this.untracked);
    return kept.map((detection) => ({
      ...detection,
      track: null,
      zones: counted.has(detection) ? this.zonesWhere((zone) => zone.admits(detection)) : [],
    }));
  }

  occupancy(): Occupancy {
    const { untracked } = this;
    const inside = (zone: Zone): Iterable<{ label: string }> =>
      untracked?.filter((detection) => zone.admits(detection)) ?? zone.stays.values();
    return {
      objects: countByLabel(untracked ?? this.tracks),
      zones: Object.fromEntries([...this.zones].map(([name, zone]) => [name, countByLabel(inside(zone))])),
    };
  }

  /** Whoever is in a zone is lost, so that each entry has its exit. */
  end(atMs: number): void {
    for (const [name, zone] of this.zones) this.lose(name, zone, this.tracks, atMs);
  }

  private followTrack(track: TrackState): void {
    const { camera, onEvent } = this.options;
    const { id, label, score, box, seenAtMs } = track;
    for (const [name, zone] of this.zones) {
      zone.follow(track, (change, stay) => onEvent(this.zoneEvent(change, name, track, stay, 'left'), seenAtMs));
    }
    for (const [name, line] of this.lines) {
      const direction = line.follow(track);
      if (direction)
        onEvent({ type: 'line_cross', camera, line: name, direction, track: id, label, score, box }, seenAtMs);
    }
  }

  private lose(name: string, zone: Zone, tracks: TrackState[], atMs: number): void {
    for (const track of tracks) {
      const stay = zone.stays.get(track);
      if (!stay) continue;
      zone.stays.delete(track);
      this.options.onEvent(this.zoneEvent('exit', name, track, stay, 'lost'), atMs);
    }
  }

  private zoneEvent(
    change: ZoneChange,
    zone: string,
    track: TrackState,
    stay: Stay,
    reason: 'left' | 'lost',
  ): SceneEvent {
    const { id, score, box, seenAtMs } = track;
    const fields = { camera: this.options.camera, zone, track: id, label: stay.label, score, box };
    if (change === 'enter') return { type: 'zone_enter', ...fields };
    const dwell_s = round((seenAtMs - stay.sinceMs) / 1000, 1);
    return change === 'dwell'
      ? { type: 'zone_dwell', ...fields, dwell_s }
      : { type: 'zone_exit', ...fields, dwell_s, reason };
  }

  private zonesWhere(holds: (zone: Zone) => boolean): string[] {
    return [...this.zones].filter(([, zone]) => holds(zone)).map(([name]) => name);
  }
}

import { isDeepStrictEqual } from 'node:util';
import type { Size } from '../common/geometry.js';
import { round } from '../common/statistics.js';
import type { ClassScore, CountByLabel, CountsBody, Detection, TrackedDetection } from '../common/types/detections.js';
import type { SceneEvent } from '../common/types/events.js';
import type { CameraSettings, ZoneSettings } from '../config/settings.js';
import { inferredSideOf, type View } from './anchor-point.js';
import { type DetectionFilter, detectionFilter } from './detection-filter.js';
import { Line } from './line.js';
import { type PrivacyFilter, privacyFilter } from './privacy.js';
import type { SiteClock } from './site-clock.js';
import { AnswerVote } from './tracking/attribute-vote.js';
import { withoutDuplicates } from './tracking/observations.js';
import { type ConfirmedTrack, Tracker } from './tracking/tracker.js';
import { Zone } from './zone.js';

interface SceneOptions {
  camera: string;
  size: View;
  clock: SiteClock;
  nextTrackId(): number;
  /** The event's box is from the frame of `seenAtMs`. */
  onEvent(event: SceneEvent, atMs: number, seenAtMs: number): void;
}

/** Frames from further back show another moment, as when a late stream is reopened, and no track leads there. */
const MAX_STEP_BACK_MS = 1000;
/** Stands for a frame in which the model's `classes` and `min_score` leave no class. */
const NO_CLASS = { label: '', class: -1, score: 0.5 };

function countByLabel(objects: Iterable<{ label: string }>): CountByLabel {
  const counts = new Map<string, number>();
  for (const { label } of objects) counts.set(label, (counts.get(label) ?? 0) + 1);
  // Sorted, so that equal counts give equal JSON.
  return Object.fromEntries([...counts].sort());
}

function eventFields({ id, label, score, box, corners, attributes }: ConfirmedTrack) {
  return { track: id, label, score, box, ...(corners && { corners }), ...(attributes && { attributes }) };
}

/** With a spread, Node.js 20 makes a hidden class for each copy, and only a full garbage collection frees those. */
function asTracked(detection: Detection, track: ConfirmedTrack | null | undefined, zones: string[]): TrackedDetection {
  const attributes = track?.attributes && { attributes: track.attributes };
  return Object.assign({}, detection, attributes, { track: track?.id ?? null, zones });
}

/** One camera's tracker, zones and lines. It lasts as long as the stream is uninterrupted and keeps its frame size. */
export class Scene {
  private readonly tracker: Tracker;
  private filter: DetectionFilter = () => true;
  private withoutPrivate: PrivacyFilter = (detections) => detections;
  private zones = new Map<string, Zone>();
  private lines = new Map<string, Line>();
  private tracks: ConfirmedTrack[] = [];
  private latestMs = Number.NEGATIVE_INFINITY;
  /** The last frame's objects, when frames are too far apart for tracking. */
  private untracked: Detection[] | null = null;

  /** Of a classifier of whole frames. */
  private topClass: { vote: AnswerVote; atMs: number } | null = null;

  constructor(private readonly options: SceneOptions) {
    this.tracker = new Tracker(options.nextTrackId);
  }

  configure(settings: CameraSettings, atMs: number): void {
    const { size, clock } = this.options;
    // Zones and lines share this object, and outlast a change of the crop.
    size.inferredSide = inferredSideOf(settings, size);
    this.filter = detectionFilter(settings, size);
    this.withoutPrivate = privacyFilter(settings, size);
    this.tracker.stages = Object.keys(settings.secondary);
    for (const [name, zone] of this.zones) {
      if (!Object.hasOwn(settings.zones, name)) zone.endVisits([...zone.visits.keys()], 'lost', atMs);
    }
    this.zones = new Map(
      Object.entries(settings.zones).map(([name, next]) => [
        name,
        this.zones.get(name)?.reconfigure(next) ?? this.createZone(name, next),
      ]),
    );
    // A changed line is replaced. Otherwise, moving it past an object would count as a crossing.
    this.lines = new Map(
      Object.entries(settings.lines).map(([name, next]) => {
        const line = this.lines.get(name);
        return [name, line && isDeepStrictEqual(line.settings, next) ? line : new Line(next, size, clock, this.tracks)];
      }),
    );
  }

  isContinuedBy({ width, height }: Size, atMs: number): boolean {
    const { size } = this.options;
    return width === size.width && height === size.height && atMs >= this.latestMs - MAX_STEP_BACK_MS;
  }

  /** Processes the next frame of a stream. `weak` detections can continue a track, but are not returned. */
  update(detections: Detection[], weak: Detection[], atMs: number, wasStill = false): TrackedDetection[] {
    const kept = this.reportable(detections);
    const { trackOf, tracks, ended } = this.tracker.update(kept, this.reportable(weak), atMs, wasStill);
    this.tracks = tracks;
    this.latestMs = Math.max(this.latestMs, atMs);
    for (const zone of this.zones.values()) {
      zone.endVisits(ended, 'lost', atMs);
      zone.beginFrame(atMs);
    }
    for (const track of tracks) if (track.seenAtMs === atMs) this.updateZonesAndLines(track);
    return kept.map((detection, index) => {
      const track = trackOf[index];
      const zones = track ? this.zonesWhere((zone) => zone.visits.has(track)) : [];
      return asTracked(detection, track, zones);
    });
  }

  /** Processes a single frame. Its detections get zones, but there are no tracks or events. */
  updateUntracked(detections: Detection[], atMs: number): TrackedDetection[] {
    for (const zone of this.zones.values()) zone.beginFrame(atMs);
    const kept = this.reportable(detections);
    this.untracked = withoutDuplicates(kept);
    const counted = new Set(this.untracked);
    return kept.map((detection) => {
      const zones = counted.has(detection) ? this.zonesWhere((zone) => zone.contains(detection)) : [];
      return asTracked(detection, null, zones);
    });
  }

  /** Takes the answer of a classifier of whole frames. One that is `isAlone` is not steadied with earlier ones. */
  updateClass([best]: ClassScore[], atMs: number, isAlone: boolean): void {
    const last = isAlone ? null : this.topClass;
    const vote = last?.vote ?? new AnswerVote();
    vote.add(best ?? NO_CLASS, Math.max(0, atMs - (last?.atMs ?? atMs)) / 1000);
    this.topClass = { vote, atMs };
  }

  occupancy(): Pick<CountsBody, 'objects' | 'zones' | 'top_class'> {
    const { untracked } = this;
    const inside = (zone: Zone): Iterable<{ label: string }> =>
      untracked?.filter((detection) => zone.contains(detection)) ?? zone.visits.values();
    return {
      objects: countByLabel(untracked ?? this.tracks),
      zones: Object.fromEntries([...this.zones].map(([name, zone]) => [name, countByLabel(inside(zone))])),
      ...(this.topClass && { top_class: this.topClass.vote.leader?.label || null }),
    };
  }

  /** Reports every track in a zone as lost, so that each `zone_enter` has a `zone_exit`, and not before it. */
  end(atMs: number): void {
    for (const zone of this.zones.values()) zone.endVisits(this.tracks, 'lost', Math.max(atMs, this.latestMs));
  }

  /** When each object that is in a zone was last seen. */
  lastSeenInZones(): number[] {
    return [...this.zones.values()].flatMap(({ visits }) => [...visits.keys()].map(({ seenAtMs }) => seenAtMs));
  }

  private reportable(detections: Detection[]): Detection[] {
    return this.withoutPrivate(detections.filter(this.filter));
  }

  private updateZonesAndLines(track: ConfirmedTrack): void {
    const { camera, onEvent } = this.options;
    for (const zone of this.zones.values()) zone.update(track);
    for (const [name, line] of this.lines) {
      for (const direction of line.update(track)) {
        onEvent(
          { type: 'line_cross', camera, line: name, direction, ...eventFields(track) },
          track.seenAtMs,
          track.seenAtMs,
        );
      }
    }
  }

  private createZone(zone: string, settings: ZoneSettings): Zone {
    const { camera, size, clock, onEvent } = this.options;
    return new Zone(settings, size, clock, (change, track, { label, sinceMs }, atMs) => {
      const fields = { camera, zone, ...eventFields(track), label };
      const dwell_s = round(Math.max(0, track.seenAtMs - sinceMs) / 1000, 1);
      if (change === 'enter') onEvent({ type: 'zone_enter', ...fields }, atMs, track.seenAtMs);
      else if (change === 'dwell') onEvent({ type: 'zone_dwell', ...fields, dwell_s }, atMs, track.seenAtMs);
      else onEvent({ type: 'zone_exit', ...fields, dwell_s, reason: change }, atMs, track.seenAtMs);
    });
  }

  private zonesWhere(predicate: (zone: Zone) => boolean): string[] {
    return [...this.zones].filter(([, zone]) => predicate(zone)).map(([name]) => name);
  }
}

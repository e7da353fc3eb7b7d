import type { Detection } from '../../common/types/detections.js';
import { match } from './association.js';
import type { Box } from './boxes.js';
import { amongBetter, type Observation, observationsOf } from './observations.js';
import { Track } from './track.js';

/** A confirmed track. The same object lives as long as the track. */
export interface TrackState {
  readonly id: number;
  /** Its settled class, by a vote. */
  label: string;
  score: number;
  /** The last measured one. */
  box: Box;
  /** That box with less jitter. */
  smoothBox: Box;
  /** Where it was first seen, which is before it was confirmed. */
  readonly firstBox: Box;
  seenAtMs: number;
}

export interface TrackerUpdate {
  /** For each of `detections`, in order: its confirmed track, or null. */
  trackOf: (TrackState | null)[];
  /** Every live confirmed track; one that was not seen in this frame has `seenAtMs < atMs`. */
  tracks: TrackState[];
  /** Confirmed tracks given up in this update. */
  ended: TrackState[];
}

/** Confirmed or not. It is four times the most boxes that a frame can have. */
export const MAX_TRACKS = 4000;
/** In the first frame, this confirms a track at once. Otherwise a full scene would begin as an empty one. */
const SURE_SCORE = 0.7;
const USUAL_STEP_S = 1 / 30;
/** Over a longer time, a prediction says nothing more. */
const LONGEST_STEP_S = 60;

/**
 * Follows the objects that one camera sees, after ByteTrack (Zhang et al., 2022): tracks are matched with the
 * published boxes, and those that are left with the weak ones.
 */
export class Tracker {
  private followed: Track[] = [];
  private readonly trackFor = new Map<Track, TrackState>();
  private atMs: number | null = null;
  private stepS: number | null = null;

  /** An id is taken when a track is confirmed. */
  constructor(private readonly nextId: () => number) {}

  /** Whether it follows nothing, not even an unconfirmed object. */
  get isIdle(): boolean {
    return this.followed.length === 0;
  }

  /** `weak` are the boxes that score too low to be published. They may only continue a track. */
  update(detections: Detection[], weak: Detection[], atMs: number): TrackerUpdate {
    const isFirstFrame = this.atMs === null;
    const ended = this.advanceTo(atMs);

    const published = observationsOf(detections, 'published');
    const [waiting, free] = match(this.followed, amongBetter(published, published));
    const [missed] = match(waiting, amongBetter(observationsOf(weak, 'weak'), published));
    for (const each of missed) each.miss();
    ended.push(...this.giveUp((each) => each.isLost));
    this.begin(free, isFirstFrame);

    const trackOf: TrackerUpdate['trackOf'] = detections.map(() => null);
    for (const each of this.followed) {
      if (!each.isSeen || !each.isConfirmed) continue;
      const track = this.refresh(each, atMs);
      if (each.last.isPublished) trackOf[each.last.index] = track;
    }
    return { trackOf, tracks: [...this.trackFor.values()], ended };
  }

  /** Gives the tracks that did not outlast a gap in the frames. */
  private advanceTo(atMs: number): TrackState[] {
    const passedS = (atMs - (this.atMs ?? atMs)) / 1000;
    // A clock that stands still or goes back still means another frame, so tracks go on moving and ending.
    const stepS = passedS > 0 ? passedS : (this.stepS ?? USUAL_STEP_S);
    const usualStepS = this.stepS ?? stepS;
    if (this.atMs !== null) this.stepS = stepS;
    this.atMs = atMs;
    const ended = this.giveUp((each) => each.isStaleAfter(stepS, usualStepS));
    for (const each of this.followed) each.advance(Math.min(stepS, LONGEST_STEP_S));
    return ended;
  }

  private giveUp(isOver: (each: Track) => boolean): TrackState[] {
    const over = this.followed.filter(isOver);
    if (over.length === 0) return [];
    this.followed = this.followed.filter((each) => !isOver(each));
    const ended = over.flatMap((each) => this.trackFor.get(each) ?? []);
    for (const each of over) this.trackFor.delete(each);
    return ended;
  }

  private begin(free: Observation[], isFirstFrame: boolean): void {
    const bestFirst = free.toSorted((a, b) => b.score - a.score || a.index - b.index);
    for (const sighting of bestFirst.slice(0, MAX_TRACKS - this.followed.length)) {
      const each = new Track(sighting);
      each.isConfirmed = isFirstFrame && sighting.score >= SURE_SCORE;
      this.followed.push(each);
    }
  }

  private refresh(each: Track, seenAtMs: number): TrackState {
    const { label, firstBox } = each;
    const { box, score } = each.last.detection;
    const smoothBox = each.smoothBox();
    const track = this.trackFor.get(each);
    if (track) return Object.assign(track, { label, score, box, smoothBox, seenAtMs });
    const confirmed = { id: this.nextId(), label, score, box, smoothBox, firstBox, seenAtMs };
    this.trackFor.set(each, confirmed);
    return confirmed;
  }
}

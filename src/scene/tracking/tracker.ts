import type { Detection } from '../../mqtt/payloads.js';
import { assign, NONE, type Offers } from './assignment.js';
import { type Box, Motion } from './motion.js';

/** A confirmed track. The same object lives as long as the track. */
export interface Track {
  readonly id: number;
  /** Its settled class, by a vote. */
  label: string;
  score: number;
  /** The last measured one. */
  box: Detection['box'];
  /** Where it was first seen, which is before it was confirmed. */
  readonly firstBox: Detection['box'];
  seenAtMs: number;
}

export interface TrackerUpdate {
  /** For each of `detections`, in order: its confirmed track, or null. */
  trackOf: (Track | null)[];
  /** Every live confirmed track; one that was not seen in this frame has `seenAtMs < atMs`. */
  tracks: Track[];
  /** Confirmed tracks given up in this update. */
  ended: Track[];
}

interface Followed {
  motion: Motion;
  firstBox: Box;
  votes: Map<string, number>;
  label: string;
  evidence: number;
  seenAtMs: number;
  track: Track | null;
}

const MOST_TRACKS = 4000;
const KEEP_MS = 1500;
const EVIDENCE_TO_CONFIRM = 1.2;

function iou(a: Box, b: Box): number {
  const width = Math.min(a[2], b[2]) - Math.max(a[0], b[0]);
  const height = Math.min(a[3], b[3]) - Math.max(a[1], b[1]);
  if (width <= 0 || height <= 0) return 0;
  return (width * height) / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - width * height);
}

/** Follows the objects that one camera sees. */
export class Tracker {
  private followed: Followed[] = [];
  private atMs = 0;

  /** An id is taken when a track is confirmed. */
  constructor(private readonly nextId: () => number) {}

  /** `weak` are the boxes that score too low to be published. They may only continue a track. */
  update(detections: Detection[], weak: Detection[], atMs: number): TrackerUpdate {
    for (const each of this.followed) each.motion.predict(Math.max(0, atMs - this.atMs) / 1000);
    this.atMs = atMs;
    const owners = new Map<Detection, Followed>();
    const match = (boxes: Detection[], confirmed: boolean, leastIou: number): void => {
      const rows = this.followed.filter((each) => each.seenAtMs < atMs && (each.track !== null) === confirmed);
      const free = boxes.filter((box) => !owners.has(box));
      const offers = rows.map((each) => {
        const offer: Offers = { columns: [], gains: [] };
        free.forEach(({ box, label }, column) => {
          const gain = iou(each.motion.box, box) - leastIou - (label === each.label ? 0 : 0.3);
          if (!(gain > 0)) return;
          offer.columns.push(column);
          offer.gains.push(gain);
        });
        return offer;
      });
      assign(offers, free.length).forEach((column, row) => {
        if (column === NONE) return;
        owners.set(free[column] as Detection, rows[row] as Followed);
        this.see(rows[row] as Followed, free[column] as Detection);
      });
    };
    match(detections, true, 0.2);
    match(weak, true, 0.5);
    match(detections, false, 0.2);

    const isKept = (each: Followed): boolean => atMs - each.seenAtMs <= (each.track ? KEEP_MS : 0);
    const ended = this.followed.flatMap((each) => (isKept(each) ? [] : (each.track ?? [])));
    this.followed = this.followed.filter(isKept);
    for (const detection of detections) {
      const { box, label, score } = detection;
      if (owners.has(detection) || !(iou(box, box) > 0) || this.followed.length >= MOST_TRACKS) continue;
      const votes = new Map([[label, score]]);
      this.followed.push({
        motion: new Motion(box),
        firstBox: box,
        votes,
        label,
        evidence: score,
        seenAtMs: atMs,
        track: null,
      });
    }
    return {
      trackOf: detections.map((detection) => owners.get(detection)?.track ?? null),
      tracks: this.followed.flatMap((each) => each.track ?? []),
      ended,
    };
  }

  private see(each: Followed, { box, label, score }: Detection): void {
    each.motion.correct(box);
    each.seenAtMs = this.atMs;
    each.evidence += score;
    const votes = (each.votes.get(label) ?? 0) + score;
    each.votes.set(label, votes);
    if (votes > (each.votes.get(each.label) ?? 0)) each.label = label;
    const seen = { label: each.label, score, box, seenAtMs: this.atMs };
    if (each.track) Object.assign(each.track, seen);
    else if (each.evidence >= EVIDENCE_TO_CONFIRM) each.track = { id: this.nextId(), firstBox: each.firstBox, ...seen };
  }
}

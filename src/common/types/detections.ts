export interface Detection {
  label: string;
  class: number;
  score: number;
  /** Left, top, right, bottom, in pixels of the upright frame. */
  box: [number, number, number, number];
}

export interface StageLatency {
  total: number;
  queue: number;
  pre: number;
  infer: number;
  post: number;
}

export interface DetectionsBody {
  camera: string;
  frame: number;
  width: number;
  height: number;
  latency_ms: StageLatency;
  detections: Detection[];
}

export interface TrackedDetection extends Detection {
  /** Null until the object has been seen often enough to confirm its track. */
  track: number | null;
  /** The zones that its track is in. */
  zones: string[];
}

export interface TrackedBody extends DetectionsBody {
  detections: TrackedDetection[];
}

/** A label that is not listed has a count of 0. */
export type CountByLabel = Record<string, number>;

export type Direction = 'in' | 'out';

export type LineTotal = Record<Direction, CountByLabel>;

export interface CountsBody {
  camera: string;
  /** In view now. Both are null while that is not known. */
  objects: CountByLabel | null;
  zones: Record<string, CountByLabel> | null;
  /** Totals, kept across restarts. Null while the stored ones cannot be read. */
  lines: Record<string, LineTotal> | null;
}

/** A box that scores above this but is not published may still continue a track. */
export const MIN_WEAK_SCORE = 0.1;

/** What the detector found in one frame. */
export interface FrameResult<Body extends DetectionsBody = DetectionsBody> {
  body: Body;
  /** The boxes under `model.min_score`, which are only for the tracker. A triggered camera has none. */
  weak: Detection[];
  /** Whether a limit has cost it a box above `model.min_score`. */
  capped: boolean;
  /** When the frame arrived, on the monotonic clock. */
  arrivalMs: number;
  /** The ids of the trigger commands and the snapshot requests that this frame answers. */
  triggers: number[];
  snapshots: number[];
}

export type TrackedResult = FrameResult<TrackedBody>;

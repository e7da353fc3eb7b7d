export const CAMERA_STATES = ['connecting', 'streaming', 'lost', 'paused', 'ended'] as const;
export type CameraState = (typeof CAMERA_STATES)[number];

export type EventType =
  | 'finding_raised'
  | 'finding_cleared'
  | 'camera_lost'
  | 'camera_restored'
  | 'zone_enter'
  | 'zone_exit'
  | 'zone_dwell'
  | 'line_cross';

/** The fields that every JSON payload starts with. */
export interface Envelope {
  schema: 1;
  device: string;
  run: string;
  seq: number;
  time: string;
  time_trusted: boolean;
  uptime_ms: number;
}

export interface Detection {
  label: string;
  class: number;
  score: number;
  /** Left, top, right, bottom, in pixels of the upright picture. */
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
  /** Null until the object has been seen often enough to be believed. */
  track: number | null;
  /** The zones that its track is in. */
  zones: string[];
}

export interface TrackedBody extends DetectionsBody {
  detections: TrackedDetection[];
}

/** A label that is not listed has none. */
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

interface ObjectEvent extends Pick<Detection, 'label' | 'score' | 'box'> {
  camera: string;
  track: number;
}

export type SceneEvent = ObjectEvent &
  (
    | { type: 'zone_enter'; zone: string }
    | { type: 'zone_dwell'; zone: string; dwell_s: number }
    | { type: 'zone_exit'; zone: string; dwell_s: number; reason: 'left' | 'lost' }
    // Ends a stay that a killed run left open. `track` is a number of that run.
    | { type: 'zone_exit'; zone: string; dwell_s: null; reason: 'lost'; entered_run: string }
    | { type: 'line_cross'; line: string; direction: Direction }
  );

export interface ResetCountsReply {
  /** Each line that was reset, with the total that it had. */
  reset: ({ camera: string; line: string } & LineTotal)[];
  /** False while the disk fails: a restart would then bring the totals back. */
  stored: boolean;
}

export interface SnapshotReply {
  camera: string;
  annotated: boolean;
  /** Of the JPEG. */
  width: number;
  height: number;
  bytes: number;
  /** The detections of that very frame. Null if it was not inferred. */
  result: TrackedBody | null;
}

export interface PauseReply {
  /** The cameras that the command paused or resumed, and all that are paused now. */
  changed: string[];
  paused: string[];
  /** False while the disk fails: a restart would then undo the command. */
  stored: boolean;
}

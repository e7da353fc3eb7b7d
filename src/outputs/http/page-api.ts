// The payloads under /page/. The server and the page in assets/web are both type-checked against them.
// Times are on the daemon's monotonic clock.

import type { Point } from '../../common/geometry.js';
import type { CountsBody, TrackedBody } from '../../common/types/detections.js';
import type { PublishedEvent } from '../../common/types/events.js';
import type { Finding } from '../../common/types/findings.js';
import type { Health } from '../../common/types/health.js';
import type { CameraSettings, ShapeKind } from '../../config/settings.js';

export type Sample = [
  atMs: number,
  p50Ms: number | null,
  p95Ms: number | null,
  gpuMhz: number | null,
  tempC: number | null,
];

/** The period in which a finding was active. */
export interface Episode {
  /** Counts from 1 in each run. It links the band on the timeline to the entry in the list of findings. */
  number: number;
  finding: Finding;
  fromMs: number;
  /** Null while the finding is active. */
  untilMs: number | null;
}

export interface PageHistory {
  samples: Sample[];
  /** The temperature sensor of the latest sample. */
  sensor: { name: string; throttleC: number | null } | null;
  events: { atMs: number; event: PublishedEvent }[];
  episodes: Episode[];
}

export interface PageCamera {
  name: string;
  shapes: Pick<CameraSettings, ShapeKind>;
  counts: CountsBody | undefined;
}

/** The response to `GET /page/state`. */
export interface PageState extends PageHistory {
  run: string;
  device: string;
  nowMs: number;
  signedIn: boolean;
  health: Health;
  cameras: PageCamera[];
}

/** The `result` part of the response to `GET /page/frame/CAMERA`. The JPEG is in the `picture` part. */
export interface PageFrame {
  body: TrackedBody | null;
  counts: CountsBody | undefined;
}

/** `POST /page/shapes/CAMERA` takes a list of these. */
export interface DrawnShape {
  kind: ShapeKind;
  name: string;
  points: Point[];
  /** Its name in the config, if it is there. It keeps the other keys of that entry. */
  was?: string;
}

/** The response to `POST /page/shapes/CAMERA`. */
export interface ShapeValidation {
  /** For each shape, why the config would refuse it. */
  problems: (string | null)[];
  /** The camera's zones, lines and masks, indented to go under its name. Null if any shape has a problem. */
  yaml: string | null;
}

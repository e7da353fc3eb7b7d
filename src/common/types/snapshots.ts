import type { Size } from '../geometry.js';
import type { TrackedBody } from './detections.js';

export interface SnapshotOptions {
  annotated?: boolean | undefined;
  /** A wider frame is scaled down to this. */
  maxWidth?: number | undefined;
}

export interface Snapshot extends Size {
  /** Shared with all who asked for the same image. */
  jpeg: Buffer;
  /** The result of this very frame, in the camera's own pixels. Null for a frame that was not inferred. */
  body: TrackedBody | null;
}

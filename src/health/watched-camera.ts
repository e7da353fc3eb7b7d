import type { Size } from '../common/geometry.js';
import type { CameraState } from '../common/types/cameras.js';
import type { CameraHealth } from '../common/types/health.js';
import type { CameraSettings } from '../config/settings.js';
import type { Blindness } from '../vision/capture/blind-check.js';

/** What health needs to know of a camera. */
export interface WatchedCamera {
  readonly settings: CameraSettings;
  readonly state: CameraState;
  readonly error: string | null;
  /** On the monotonic clock. */
  readonly lostAtMs: number | null;
  /** As last reported. It holds only while the camera streams. */
  readonly blindness: Blindness | null;
  /** Of its last stream. */
  readonly size: Size | null;
  /** The last frame that a limit cost a box, and how many boxes it kept. */
  readonly lastCapped: { atMs: number; boxes: number } | null;
  /** Frames a second that it delivers, inferred or not. */
  arrivalFps(): number | null;
  health(): CameraHealth;
}

export type WatchedCameras = ReadonlyMap<string, WatchedCamera>;

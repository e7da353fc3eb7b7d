import type { Envelopes } from '../../common/envelope.js';
import type { Size } from '../../common/geometry.js';
import type { CountsBody, TrackedBody } from '../../common/types/detections.js';
import type { Health } from '../../common/types/health.js';
import type { Settings } from '../../config/settings.js';

/** What the rest of the daemon lends to HTTP. Nothing here changes it. */
export interface Sources {
  settings(): Settings;
  health(): Health;
  envelopes: Envelopes;
  /** The model's class names. Null until it has loaded. */
  labels(): string[] | null;
  counts(camera: string): CountsBody | undefined;
  snapshot(
    camera: string,
    wish: { annotated: boolean; maxWidth?: number },
  ): Promise<Size & { jpeg: Uint8Array; body: TrackedBody | null }>;
}

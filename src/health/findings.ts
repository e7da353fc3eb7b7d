import { monotonicMs } from '../clock.js';
import type { CameraRecord } from '../daemon/camera-record.js';

export interface Finding {
  cause: string;
  camera: string | null;
  since: string;
  values: Record<string, number | null>;
  evidence: string;
  remedy: string;
}

export function lostCameraFindings(cameras: ReadonlyMap<string, CameraRecord>): Finding[] {
  return [...cameras].flatMap(([camera, { lostAtMs, error }]) => {
    if (lostAtMs === null) return [];
    const lostForMs = monotonicMs() - lostAtMs;
    return {
      cause: 'camera_lost',
      camera,
      since: new Date(Date.now() - lostForMs).toISOString(),
      values: { lost_s: Math.round(lostForMs / 1000) },
      evidence: `Camera ${camera} gives no frames: ${error}.`,
      remedy: 'Mend the cause named in the evidence. The camera is tried again by itself, for ever.',
    };
  });
}

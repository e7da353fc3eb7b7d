import { monotonicMs } from '../clock.js';
import type { Finding } from './payload.js';
import type { WatchedCameras } from './watched-camera.js';

export function lostCameraFindings(cameras: WatchedCameras): Finding[] {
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

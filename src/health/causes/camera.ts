import type { WatchedCameras } from '../watched-camera.js';
import type { Suspicion } from './evidence.js';

export function lostCameras(cameras: WatchedCameras, nowMs: number): Suspicion[] {
  return [...cameras].flatMap(([camera, { lostAtMs, error }]) => {
    if (lostAtMs === null) return [];
    return {
      cause: 'camera_lost',
      camera,
      values: { lost_s: Math.max(0, Math.round((nowMs - lostAtMs) / 1000)) },
      evidence: `Camera ${camera} was lost: ${error}.`,
      remedy: 'Mend the cause named in the evidence. The camera is tried again by itself, for ever.',
    };
  });
}

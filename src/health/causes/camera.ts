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

export function failedZeroCopy(cameras: WatchedCameras): Suspicion[] {
  return [...cameras].flatMap(([name, camera]) => {
    const { zero_copy, state } = camera.health();
    if (zero_copy?.state !== 'failed' || state === 'paused') return [];
    return {
      cause: 'zero_copy_failed',
      camera: name,
      values: {},
      evidence: `Camera ${name} copies every frame, which adds latency, because zero-copy failed: ${zero_copy.reason}.`,
      remedy:
        'Run `sudo steadyframe selftest`, which tests zero-copy. To accept copying, set zero_copy: false for this camera.',
    };
  });
}

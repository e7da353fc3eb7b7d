import type { FindingCandidate } from '../../common/types/findings.js';
import type { CameraRecords } from '../../vision/client/camera-record.js';

export function lostCameras(cameras: CameraRecords, nowMs: number): FindingCandidate[] {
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

export function failedZeroCopy(cameras: CameraRecords): FindingCandidate[] {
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

const BLINDNESS = {
  featureless: {
    seen: 'has shown a black, covered or blank picture',
    remedy:
      'Check its lens, its lighting and its night mode. If its view is unlit or plain on purpose, set blind_check: false on it.',
  },
  frozen: {
    seen: 'has sent the very same picture',
    remedy:
      'Restart the camera, or the recorder that it streams through. If it is meant to repeat one picture, set blind_check: false on it.',
  },
};

export function blindCameras(cameras: CameraRecords, nowMs: number): FindingCandidate[] {
  return [...cameras].flatMap(([camera, { state, blindness }]) => {
    if (state !== 'streaming' || !blindness) return [];
    const { seen, remedy } = BLINDNESS[blindness.reason];
    const seconds = Math.round((nowMs - blindness.sinceMs) / 1000);
    return {
      cause: 'camera_blind',
      camera,
      values: { [`${blindness.reason}_s`]: seconds },
      evidence: `Camera ${camera} ${seen} for ${seconds} s, so its counts are unknown.`,
      remedy,
    };
  });
}

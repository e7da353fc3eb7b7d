import type { Cause, FindingCandidate } from '../../common/types/findings.js';
import type { CameraRecord, CameraRecords } from '../../vision/client/camera-record.js';

type CameraRule = (
  name: string,
  camera: CameraRecord,
  nowMs: number,
) => Omit<FindingCandidate, 'cause' | 'camera'> | null;

/** One capped frame raises the finding for this long, because a triggered camera may have no other frame. */
const CAPPED_HOLD_MS = 5000;

const BLINDNESS = {
  featureless: {
    symptom: 'has shown a black, covered or blank image',
    remedy:
      'Check its lens, its lighting and its night mode. If its view is unlit or plain on purpose, set blind_check: false on it.',
  },
  frozen: {
    symptom: 'has sent an identical image',
    remedy:
      'Restart the camera, or the recorder that it streams through. If it is meant to repeat one image, set blind_check: false on it.',
  },
};

const CAMERA_RULES = {
  camera_lost: (name, { lostAtMs, error }, nowMs) => {
    if (lostAtMs === null) return null;
    return {
      values: { lost_s: Math.max(0, Math.round((nowMs - lostAtMs) / 1000)) },
      evidence: `Camera ${name} was lost: ${error}.`,
      remedy: 'Fix the cause named in the evidence. The daemon keeps trying to reconnect the camera.',
    };
  },

  detections_capped: (name, { lastCapped }, nowMs) => {
    if (!lastCapped || nowMs - lastCapped.atMs > CAPPED_HOLD_MS) return null;
    return {
      values: { boxes: lastCapped.boxes },
      evidence: `A frame of camera ${name} reached a limit at ${lastCapped.boxes} boxes, so its counts are too low.`,
      remedy:
        'If model.max_detections is that number, raise it, or keep fewer boxes with model.classes or model.min_score. ' +
        'Otherwise the model has a limit of its own: export it with a higher one, or without NMS.',
    };
  },

  zero_copy_failed: (name, camera) => {
    const { zero_copy, state } = camera.health();
    if (zero_copy?.state !== 'failed' || state === 'paused') return null;
    return {
      values: {},
      evidence: `Camera ${name} copies every frame, which adds latency, because zero-copy failed: ${zero_copy.reason}.`,
      remedy:
        'Run `sudo steadyframe selftest`, which tests zero-copy. To accept copying, set zero_copy: false for this camera.',
    };
  },

  camera_blind: (name, { state, blindness }, nowMs) => {
    if (state !== 'streaming' || !blindness) return null;
    const { symptom, remedy } = BLINDNESS[blindness.reason];
    const seconds = Math.round((nowMs - blindness.sinceMs) / 1000);
    return {
      values: { [`${blindness.reason}_s`]: seconds },
      evidence: `Camera ${name} ${symptom} for ${seconds} s, so its counts are unknown.`,
      remedy,
    };
  },
} satisfies Partial<Record<Cause, CameraRule>>;

export function cameraCandidates(cameras: CameraRecords, nowMs: number): FindingCandidate[] {
  return (Object.entries(CAMERA_RULES) as [Cause, CameraRule][]).flatMap(([cause, rule]) =>
    [...cameras].flatMap(([name, camera]) => {
      const details = rule(name, camera, nowMs);
      return details ? { cause, camera: name, ...details } : [];
    }),
  );
}

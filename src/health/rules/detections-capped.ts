import type { FindingCandidate } from '../../common/types/findings.js';
import type { CameraRecords } from '../../vision/client/camera-record.js';

/** One frame is enough, as a triggered camera may have no other. */
const HOLD_MS = 5000;

export function cappedCameras(cameras: CameraRecords, nowMs: number): FindingCandidate[] {
  return [...cameras].flatMap(([camera, { lastCapped }]) => {
    if (!lastCapped || nowMs - lastCapped.atMs > HOLD_MS) return [];
    return {
      cause: 'detections_capped',
      camera,
      values: { boxes: lastCapped.boxes },
      evidence: `A frame of camera ${camera} reached a limit at ${lastCapped.boxes} boxes, so its counts are too low.`,
      remedy:
        'If model.max_detections is that number, raise it, or keep fewer boxes with model.classes or model.min_score. ' +
        'Otherwise the model has a limit of its own: export it with a higher one, or without NMS.',
    };
  });
}

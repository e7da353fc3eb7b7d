import type { Size } from '../common/geometry.js';
import { polygonContains } from '../common/geometry.js';
import type { Detection } from '../common/types/detections.js';
import type { CameraSettings } from '../config/settings.js';
import { anchorPoint, hasArea, hasClass, outlineOf } from './anchor-point.js';

export type DetectionFilter = (detection: Detection) => boolean;

/** Keeps the boxes of a size that the camera wants, unless they stand in one of its masks. */
export function detectionFilter(camera: CameraSettings, size: Size): DetectionFilter {
  const masks = Object.values(camera.masks).map((mask) => ({ ...mask, outline: outlineOf(mask.points, size) }));
  return ({ label, box }) =>
    hasArea(camera, box, size) &&
    !masks.some((mask) => hasClass(mask, label) && polygonContains(mask.outline, anchorPoint(box, size)));
}

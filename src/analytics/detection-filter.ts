import { edgesOf, inPixels, polygonContains, type Size } from '../common/geometry.js';
import type { Detection } from '../common/types/detections.js';
import type { AreaFilter, CameraSettings, ObjectFilter } from '../config/settings.js';
import { anchorPoint } from './anchor-point.js';
import type { Box } from './tracking/boxes.js';

export type DetectionFilter = (detection: Detection) => boolean;

export function matchesClass({ classes }: Pick<ObjectFilter, 'classes'>, label: string): boolean {
  return classes === 'all' || classes.includes(label);
}

function matchesArea({ min_area_pct, max_area_pct }: AreaFilter, [left, top, right, bottom]: Box, size: Size): boolean {
  const areaPct = (100 * (right - left) * (bottom - top)) / (size.width * size.height);
  return areaPct >= min_area_pct && Math.min(areaPct, 100) <= max_area_pct;
}

export function matchesFilter(filter: ObjectFilter, object: Pick<Detection, 'label' | 'box'>, size: Size): boolean {
  return matchesClass(filter, object.label) && matchesArea(filter, object.box, size);
}

/** Keeps the detections that are within the camera's area limits and outside its masks. */
export function detectionFilter(camera: CameraSettings, size: Size): DetectionFilter {
  const masks = Object.values(camera.masks).map((mask) => ({ ...mask, edges: edgesOf(inPixels(mask.points, size)) }));
  return ({ label, box }) =>
    matchesArea(camera, box, size) &&
    !masks.some((mask) => matchesClass(mask, label) && polygonContains(mask.edges, anchorPoint(box, size)));
}

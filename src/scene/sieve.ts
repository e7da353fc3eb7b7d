import type { CameraSettings } from '../config/settings.js';
import type { Size } from '../geometry.js';
import { encloses } from '../geometry.js';
import type { Detection } from '../mqtt/payloads.js';
import { footOf, hasArea, hasClass, outlineOf } from './footing.js';

export type Sieve = (detection: Detection) => boolean;

/** Keeps the boxes of a size that the camera wants, unless they stand in one of its masks. */
export function sieveFor(camera: CameraSettings, size: Size): Sieve {
  const masks = Object.values(camera.masks).map((mask) => ({ ...mask, outline: outlineOf(mask.points, size) }));
  return ({ label, box }) =>
    hasArea(camera, box, size) &&
    !masks.some((mask) => hasClass(mask, label) && encloses(mask.outline, footOf(box, size)));
}

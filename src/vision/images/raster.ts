import { UserError } from '../../common/errors.js';
import type { Size } from '../../common/geometry.js';
import { MAX_FRAME_SIDE } from '../../config/settings.js';

/** Packed 8-bit RGBA in sRGB, upright and opaque. */
export interface Raster extends Size {
  data: Buffer;
}

/** What is transparent is shown on this level of grey, as a browser shows it. */
export const BACKGROUND = 255;

export const CUT_SHORT = 'the file ends too soon';

/** A small file can describe gigabytes of pixels, so this comes before any are decoded. */
export function checkSize({ width, height }: Size): void {
  if (!(width > 0 && height > 0)) throw new Error(`its size is given as ${width}x${height}`);
  if (width <= MAX_FRAME_SIDE && height <= MAX_FRAME_SIDE) return;
  throw new UserError(
    'bad_source',
    `it is ${width}x${height}, above the limit of ${MAX_FRAME_SIDE} pixels a side`,
    `scale it down`,
  );
}

export function blankRaster(size: Size): Raster {
  checkSize(size);
  return { ...size, data: Buffer.alloc(4 * size.width * size.height, 255) };
}

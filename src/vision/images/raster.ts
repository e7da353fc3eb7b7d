import { UserError } from '../../common/errors.js';
import type { Size } from '../../common/geometry.js';
import { MAX_FRAME_SIDE } from '../../config/settings.js';

/** Packed 8-bit RGBA in sRGB, upright and opaque. */
export interface Raster extends Size {
  data: Buffer;
}

/** Transparent pixels are blended with this grey level, as in a browser. */
export const BACKGROUND = 255;

export const TRUNCATED = 'the file is truncated';

export function imageError(cause: string, fix: string): UserError {
  return new UserError('bad_source', cause, fix);
}

/** A small file can describe gigabytes of pixels, so the size is checked before any are decoded. */
export function checkSize({ width, height }: Size): void {
  if (!(width > 0 && height > 0)) throw new Error(`its size is given as ${width}x${height}`);
  if (width <= MAX_FRAME_SIDE && height <= MAX_FRAME_SIDE) return;
  throw imageError(`it is ${width}x${height}, above the limit of ${MAX_FRAME_SIDE} pixels a side`, 'scale it down');
}

export function blankRaster(size: Size): Raster {
  checkSize(size);
  return { ...size, data: Buffer.alloc(4 * size.width * size.height, 255) };
}

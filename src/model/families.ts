import type { Size } from './tensors.js';

/** How the output tensor is read. Each layout has one decoder, shared by the CPU and CUDA paths. */
export type OutputLayout = 'grid_rows' | 'pixel_columns';

/** Everything that tells one kind of detector from another. */
export interface Family {
  name: string;
  channelOrder: 'rgb' | 'bgr';
  /** What a pixel value of 0 to 255 is multiplied by. */
  pixelScale: number;
  padValue: number;
  fit: 'top_left' | 'centre';
  layout: OutputLayout;
}

const YOLOX: Family = {
  name: 'yolox',
  channelOrder: 'bgr',
  pixelScale: 1,
  padValue: 114,
  fit: 'top_left',
  layout: 'grid_rows',
};

const YOLOV8: Family = {
  name: 'yolov8',
  channelOrder: 'rgb',
  pixelScale: 1 / 255,
  padValue: 114,
  fit: 'centre',
  layout: 'pixel_columns',
};

export const FAMILIES: Family[] = [YOLOX, YOLOV8, { ...YOLOV8, name: 'yolo11' }];

export const FAMILY_NAMES: string[] = FAMILIES.map((family) => family.name);

const GRID_STRIDES = [8, 16, 32];

/** How many cells the three detection grids of a YOLO head have at this input size. */
export function gridCells({ width, height }: Size): number {
  return GRID_STRIDES.reduce((cells, stride) => cells + Math.ceil(width / stride) * Math.ceil(height / stride), 0);
}

/** Reads an output shape in a layout, or gives null when it cannot be one. */
export function readShape(layout: OutputLayout, shape: number[]): { rows: number; classes: number } | null {
  const [batch, first, second] = shape;
  if (shape.length !== 3 || batch !== 1 || first === undefined || second === undefined) return null;
  const read = layout === 'grid_rows' ? { rows: first, classes: second - 5 } : { rows: second, classes: first - 4 };
  return read.classes >= 1 ? read : null;
}

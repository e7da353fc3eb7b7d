import type { Size } from '../common/geometry.js';
import { edgesOf, inPixels, lengthOf, type Point, type Segment } from '../common/geometry.js';
import type { Detection } from '../common/types/detections.js';
import type { AreaFilter, ObjectFilter } from '../config/settings.js';
import type { Box } from './tracking/boxes.js';

/** A detector's jitter grows with the box. The bounds are shares of the picture's shorter side. */
const AUTO_MARGIN = { ofBox: 0.15, least: 0.01, most: 0.05 };
/** A box that the picture's edge cuts off must stand inside a zone that reaches that edge. */
const EDGE_INSET = 0.5;

export function outlineOf(points: Point[], size: Size): Segment[] {
  return edgesOf(inPixels(points, size));
}

/** Where an object stands: the bottom centre of its box. */
export function anchorPoint([left, , right, bottom]: Box, { width, height }: Size): Point {
  const within = (value: number, side: number): number => Math.min(Math.max(value, EDGE_INSET), side - EDGE_INSET);
  return [within((left + right) / 2, width), within(bottom, height)];
}

/** How far, in pixels, an object must go along `way` for that not to be jitter. */
export function marginOf(setting: 'auto' | number, [left, top, right, bottom]: Box, way: Segment, size: Size): number {
  const side = Math.min(size.width, size.height);
  if (setting !== 'auto') return (side * setting) / 100;
  const [[ax, ay], [bx, by]] = way;
  const extent = Math.hypot((right - left) * (bx - ax), (bottom - top) * (by - ay)) / lengthOf(way) || 0;
  return Math.min(Math.max(AUTO_MARGIN.ofBox * extent, AUTO_MARGIN.least * side), AUTO_MARGIN.most * side);
}

export function hasClass({ classes }: Pick<ObjectFilter, 'classes'>, label: string): boolean {
  return classes === 'all' || classes.includes(label);
}

export function hasArea(
  { min_area_pct, max_area_pct }: AreaFilter,
  [left, top, right, bottom]: Box,
  size: Size,
): boolean {
  const areaPct = (100 * (right - left) * (bottom - top)) / (size.width * size.height);
  return areaPct >= min_area_pct && Math.min(areaPct, 100) <= max_area_pct;
}

export function passes(filter: ObjectFilter, { label, box }: Pick<Detection, 'label' | 'box'>, size: Size): boolean {
  return hasClass(filter, label) && hasArea(filter, box, size);
}

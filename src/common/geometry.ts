export type Point = [x: number, y: number];
export type Segment = [from: Point, to: Point];

export interface Size {
  width: number;
  height: number;
}

/** From shares of the picture's sides. */
export function inPixels(points: Point[], { width, height }: Size): Point[] {
  return points.map(([x, y]) => [x * width, y * height]);
}

/**
 * Twice the area of the triangle. With y pointing down, as in a picture, it is positive where the point lies to the
 * right of someone who looks along the segment.
 */
export function crossProduct([[ax, ay], [bx, by]]: Segment, [x, y]: Point): number {
  return (bx - ax) * (y - ay) - (by - ay) * (x - ax);
}

export function edgesOf(corners: Point[]): Segment[] {
  return corners.map((corner, index) => [corner, corners[(index + 1) % corners.length] ?? corner]);
}

export function lengthOf([[ax, ay], [bx, by]]: Segment): number {
  return Math.hypot(bx - ax, by - ay);
}

/** Each passes from one side of the other to its other side. To touch is not to cross. */
export function segmentsCross(one: Segment, other: Segment): boolean {
  const parts = (line: Segment, [from, to]: Segment): boolean => crossProduct(line, from) * crossProduct(line, to) < 0;
  return parts(one, other) && parts(other, one);
}

export function polygonContains(edges: Segment[], [x, y]: Point): boolean {
  let inside = false;
  for (const [[ax, ay], [bx, by]] of edges) {
    if (ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay)) inside = !inside;
  }
  return inside;
}

function nearestOn([[ax, ay], [bx, by]]: Segment, [x, y]: Point): Point {
  const [dx, dy] = [bx - ax, by - ay];
  const share = Math.min(1, Math.max(0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy) || 0));
  return [ax + share * dx, ay + share * dy];
}

/** From the point to the nearest of the edges. */
export function segmentToNearestEdge(edges: Segment[], point: Point): Segment {
  return edges
    .map((edge): Segment => [point, nearestOn(edge, point)])
    .reduce((shortest, way) => (lengthOf(way) < lengthOf(shortest) ? way : shortest));
}

import fc from 'fast-check';
import t from 'tap';
import {
  crossProduct,
  edgesOf,
  lengthOf,
  polygonContains,
  segmentsCross,
  segmentToNearestEdge,
} from '../../dist/common/geometry.js';
import { zonePoints } from '../../dist/config/point-formats.js';

const holds = (t, property) => t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 300 }));

const point = fc.tuple(fc.integer({ min: 0, max: 1000 }), fc.integer({ min: 0, max: 1000 }));
const segment = fc.tuple(point, point);
/** Corners at rising angles round the middle, so that no edges cross, though many bend inwards. */
const star = fc.array(fc.integer({ min: 20, max: 490 }), { minLength: 3, maxLength: 24 }).map((radii) =>
  radii.map((radius, index) => {
    const angle = (2 * Math.PI * (index + 0.1)) / radii.length;
    return [500 + radius * Math.cos(angle), 500 + radius * Math.sin(angle)];
  }),
);

/** Another way to tell inside from outside: the outline goes once round a point that it encloses. */
function turnsRound(corners, [x, y]) {
  const angles = edgesOf(corners).map(([[ax, ay], [bx, by]]) =>
    Math.atan2((ax - x) * (by - y) - (ay - y) * (bx - x), (ax - x) * (bx - x) + (ay - y) * (by - y)),
  );
  return Math.abs(angles.reduce((sum, angle) => sum + angle)) > Math.PI;
}

t.test('right is as seen in an image, and turns with the line', async (t) => {
  const [top, bottom, nearLeftEdge] = JSON.parse('[[5, 0], [5, 10], [1, 5]]');
  t.ok(crossProduct([top, bottom], nearLeftEdge) > 0);
  holds(
    t,
    fc.property(segment, point, ([from, to], at) => crossProduct([from, to], at) + crossProduct([to, from], at) === 0),
  );
});

t.test('a polygon contains the points that it winds around, whichever way it is listed', async (t) => {
  holds(
    t,
    fc.property(star, point, (corners, at) => {
      fc.pre(lengthOf(segmentToNearestEdge(edgesOf(corners), at)) > 1e-6);
      return [corners, corners.toReversed()].every(
        (some) => polygonContains(edgesOf(some), at) === turnsRound(corners, at),
      );
    }),
  );
});

t.test('no point of an outline is nearer than the nearest edge', async (t) => {
  const along = ([[ax, ay], [bx, by]]) =>
    Array.from({ length: 201 }, (_, step) => [ax + ((bx - ax) * step) / 200, ay + ((by - ay) * step) / 200]);
  holds(
    t,
    fc.property(star, point, (corners, at) => {
      const edges = edgesOf(corners);
      const sampled = Math.min(...edges.flatMap(along).map((other) => lengthOf([at, other])));
      const excess = sampled - lengthOf(segmentToNearestEdge(edges, at));
      return excess > -1e-9 && excess < 2.5;
    }),
  );
});

t.test('segments cross where their equations meet within both', async (t) => {
  holds(
    t,
    fc.property(segment, segment, (one, other) => {
      const [[[ax, ay], [bx, by]], [[cx, cy], [dx, dy]]] = [one, other];
      const determinant = (bx - ax) * (dy - cy) - (by - ay) * (dx - cx);
      const shares = [(cx - ax) * (dy - cy) - (cy - ay) * (dx - cx), (cx - ax) * (by - ay) - (cy - ay) * (bx - ax)];
      return segmentsCross(one, other) === shares.every((share) => share / determinant > 0 && share / determinant < 1);
    }),
  );
});

t.test('the config takes every outline whose edges do not cross, closed or not', async (t) => {
  holds(
    t,
    fc.property(star, fc.boolean(), (corners, isClosed) => {
      const points = [...corners, ...corners.slice(0, Number(isClosed))].map(([x, y]) => [x / 1000, y / 1000]);
      return zonePoints.read(JSON.stringify(points), {}).length === points.length;
    }),
  );
});

import t from 'tap';
import { crossProduct } from '../../dist/common/geometry.js';
import { overlay } from '../../dist/vision/images/overlay.js';

const SIZE = { width: 400, height: 200 };

t.test('a box is scaled with its image, and names its track once it has one', async (t) => {
  const person = { label: 'person', class: 0, score: 0.871, box: [100, 100, 300, 200] };
  const detections = [
    { ...person, track: 17 },
    { ...person, track: null },
  ];
  const svg = overlay(SIZE, { width: 800, height: 400, detections });
  t.match(svg, '<rect x="50" y="50" width="100" height="50" fill="none"');
  t.same(svg.match(/>person[^<]*/g), ['>person 0.87', '>person #17 0.87']);
});

t.test("a line's arrow points to its right, which is in", async (t) => {
  for (const points of [
    [
      [0.5, 0],
      [0.5, 1],
    ],
    [
      [0.9, 0.8],
      [0.1, 0.3],
    ],
  ]) {
    const svg = overlay(SIZE, null, { zones: {}, masks: {}, lines: { door: { points } } });
    const [line, arrow] = [...svg.matchAll(/points="([^"]*)"/g)].map(([, list]) => list.split(',').map(Number));
    t.ok(crossProduct([line.slice(0, 2), line.slice(2)], arrow.slice(4)) > 1);
  }
});

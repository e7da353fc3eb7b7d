import fc from 'fast-check';
import t from 'tap';
import { MAX_ZONES_OR_LINES } from '../../dist/config/schema.js';
import { judgeShapes } from '../../dist/http/shapes.js';
import { configFiles } from '../config/config-files.js';

const HEAD = 'cameras:\n  gate:\n    source: test://\n';
const TRIANGLE = JSON.parse('[[0, 0], [1, 0], [0.5, 1]]');
const { load } = configFiles(t);
const cameraOf = (yaml) => load(HEAD + yaml).cameras.gate;

t.test('a shape is refused just when the config would refuse it, and otherwise reads back the same', async (t) => {
  const side = fc.constantFrom(0, 0.25, 0.333, 1);
  const awkward = [
    'off',
    'null',
    '007',
    '1e3',
    'a: b',
    '<b>',
    '<<',
    '*x',
    "it's",
    '- a',
    'a/b',
    'a #b',
    '__proto__',
    '',
    '庭',
    'a\u2028b',
  ];
  const shape = fc.record({
    kind: fc.constantFrom('zones', 'lines', 'masks'),
    name: fc.oneof(fc.constantFrom(...awkward), fc.string()),
    points: fc.array(fc.tuple(side, side), { minLength: 1, maxLength: 5 }),
  });
  const bare = cameraOf('');
  const tally = { taken: 0, refused: 0 };
  const agrees = ({ kind, name, points }) => {
    const { yaml } = judgeShapes([{ kind, name, points }], bare);
    tally[yaml ? 'taken' : 'refused']++;
    if (yaml) return JSON.stringify(cameraOf(yaml)[kind][name].points) === JSON.stringify(points);
    try {
      cameraOf(`    ${kind}: ${JSON.stringify({ [name]: { points } })}\n`);
      return false;
    } catch {
      return true;
    }
  };
  const examples = awkward.map((name) => [{ kind: 'zones', name, points: TRIANGLE }]);
  fc.assert(fc.property(shape, agrees), { seed: 7, numRuns: 300, examples });
  t.ok(tally.taken > 30 && tally.refused > 30, JSON.stringify(tally));
});

t.test('a renamed shape keeps its other keys, and a removed one is gone', async (t) => {
  const points = JSON.stringify(TRIANGLE);
  const camera = cameraOf(
    `    zones: { yard: { points: ${points}, classes: [person], dwell_s: 30 } }\n    masks: { tree: { points: ${points} } }\n`,
  );
  const { yaml } = judgeShapes([{ kind: 'zones', name: 'porch', was: 'yard', points: TRIANGLE }], camera);
  t.equal(
    yaml,
    '    zones:\n      porch:\n        points: [[0, 0], [1, 0], [0.5, 1]]\n        classes: [person]\n        dwell_s: 30\n    masks: {}\n',
  );
  t.strictSame(cameraOf(yaml).zones.porch, camera.zones.yard);
});

t.test('names must differ, and the number is limited', async (t) => {
  const zones = (names) =>
    judgeShapes(
      names.map((name) => ({ kind: 'zones', name, points: TRIANGLE })),
      cameraOf(''),
    );
  t.match(zones(['a', 'a']), { problems: [null, /taken/], yaml: null });
  const { problems } = zones(Array.from({ length: MAX_ZONES_OR_LINES + 1 }, (_, index) => `z${index}`));
  t.strictSame(problems.filter(Boolean), [`a camera has at most ${MAX_ZONES_OR_LINES} zones`]);
  for (const drawn of [null, {}, [null], [{ kind: 'source', name: 'a', points: [] }]]) {
    t.throws(() => judgeShapes(drawn, cameraOf('')), { status: 400 });
  }
});

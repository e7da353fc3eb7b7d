import t from 'tap';
import { detectionAt, RIGHT_HALF, WHOLE_FRAME, watchScene } from './rig.js';

const watchYard = (keys, camera) => watchScene({ zones: { yard: { points: RIGHT_HALF, ...keys } }, ...camera });

t.test('a visit is an entry, one dwell and an exit', async (t) => {
  const rig = watchYard({ dwell_s: 5 });
  rig.walkAcross([300, 600]);
  t.match(rig.hold(3, [detectionAt(600)]), [{ track: 1, zones: ['yard'] }]);
  t.strictSame(rig.eventSummary(), ['zone_enter']);
  t.strictSame(rig.counts(), { camera: 'gate', objects: { person: 1 }, zones: { yard: { person: 1 } }, lines: {} });

  rig.hold(15, [detectionAt(600)]);
  rig.walkAcross([600, 300]);
  t.strictSame(rig.eventSummary(), ['zone_enter', 'zone_dwell', 'zone_exit left']);
  t.hasStrict(rig.events[1], { camera: 'gate', zone: 'yard', track: 1, label: 'person', dwell_s: 5 });
  t.equal(Math.round(rig.events[2].dwell_s), 20);
  t.strictSame(rig.counts().zones, { yard: {} });
});

t.test(
  "an object's anchor point is the bottom centre of its box, also where the frame's edge cuts it off",
  async (t) => {
    const zonesAt = (x, y) =>
      watchYard({ points: '[[0, 0.6], [1, 0.6], [1, 1], [0, 1]]' }).hold(1, [detectionAt(x, y)]);
    t.strictSame(
      [zonesAt(500, 290), zonesAt(500, 310), zonesAt(500, 500)].map(([{ zones }]) => zones),
      [[], ['yard'], ['yard']],
    );
  },
);

t.test('jitter on the outline, and a moment out of sight, do not end a visit', async (t) => {
  const rig = watchYard();
  for (let frame = 0; frame < 600; frame++) rig.frame([detectionAt(frame % 2 ? 494 : 506)]);
  rig.hold(0.5, []);
  t.strictSame(rig.counts().zones, { yard: { person: 1 } });
  rig.hold(1, [detectionAt(500)]);
  t.strictSame(rig.eventSummary(), ['zone_enter']);
});

t.test('a track that disappears is lost, and its visit lasts until it was last seen', async (t) => {
  const rig = watchYard();
  rig.hold(4, [detectionAt(700)]);
  rig.hold(60, []);
  t.strictSame(rig.eventSummary(), ['zone_enter', 'zone_exit lost']);
  t.equal(Math.round(rig.events[1].dwell_s), 4);
  t.strictSame(rig.counts().objects, {});
});

t.test('a box in a single frame enters nothing', async (t) => {
  const rig = watchYard();
  rig.hold(1, []);
  t.match(rig.frame([detectionAt(700)]), [{ track: null, zones: { length: 0 } }]);
  rig.hold(1, []);
  t.strictSame(rig.eventSummary(), []);
});

t.test('a zone counts only its classes and sizes, even when the class flickers', async (t) => {
  const rig = watchYard({ classes: ['person'], min_area_pct: 1 });
  const others = [detectionAt(900, 400, { label: 'dog' }), detectionAt(800, 400, { width: 20, height: 40 })];
  rig.hold(1, [detectionAt(600), ...others]);
  for (let frame = 0; frame < 40; frame++) {
    rig.frame([detectionAt(600, 400, { label: frame % 4 ? 'person' : 'statue' }), ...others]);
  }
  t.strictSame(rig.eventSummary(), ['zone_enter']);
  t.strictSame(rig.counts(), { ...rig.counts(), objects: { dog: 1, person: 2 }, zones: { yard: { person: 1 } } });
});

t.test('detections in a mask, or outside the area limits, are dropped', async (t) => {
  const masks = { parked: { points: '[[0.8, 0], [1, 0], [1, 1], [0.8, 1]]', classes: ['car'] } };
  const rig = watchYard({}, { masks, max_area_pct: 50 });
  const [parked, passing, person] = [
    detectionAt(900, 400, { label: 'car' }),
    detectionAt(600, 400, { label: 'car' }),
    detectionAt(900, 200),
  ];
  const seen = rig.hold(1, [parked, passing, person, detectionAt(600, 500, { width: 800, height: 500 })]);
  t.strictSame(
    seen.map(({ box }) => box),
    [passing.box, person.box],
  );
  t.strictSame(rig.counts().zones, { yard: { car: 1, person: 1 } });
});

t.test('without a stream occupancy is unknown, and each entry still has its exit', async (t) => {
  for (const state of ['lost', 'connecting', 'paused', 'ended']) {
    const rig = watchYard();
    t.hasStrict(rig.counts(), { objects: null, zones: null }, 'before the first frame');
    rig.hold(1, [detectionAt(700)]);
    rig.scenes.onState('gate', state);
    rig.hold(1, [detectionAt(700)]);
    t.hasStrict(rig.counts(), { objects: null, zones: null }, `${state}, though results were on their way`);
    rig.scenes.onState('gate', 'streaming');
    rig.hold(1, [detectionAt(700)]);
    t.strictSame(rig.eventSummary(), ['zone_enter', 'zone_exit lost', 'zone_enter']);
    t.not(rig.events[2].track, rig.events[0].track);
  }
});

t.test('a reload keeps those inside, and ends their visits when the zone or camera is removed', async (t) => {
  const rig = watchYard();
  const stay = () => rig.hold(1, [detectionAt(700)]);
  stay();
  rig.configure({ zones: { yard: { points: WHOLE_FRAME } } });
  stay();
  t.strictSame(rig.eventSummary(), ['zone_enter']);
  rig.configure({ zones: { lawn: { points: WHOLE_FRAME } } });
  stay();
  rig.scenes.configure({});
  t.strictSame(rig.eventSummary(), ['zone_enter', 'zone_exit lost', 'zone_enter', 'zone_exit lost']);
  t.equal(rig.counts(), undefined);
});

t.test('zones follow a change of resolution', async (t) => {
  const rig = watchYard();
  rig.hold(1, [detectionAt(700)]);
  rig.size = { width: 2000, height: 1000 };
  t.match(rig.hold(1, [detectionAt(700)]), [{ zones: { length: 0 } }]);
  t.strictSame(rig.eventSummary(), ['zone_enter', 'zone_exit lost']);
});

t.test('a triggered frame has zones and counts at once, and no tracks or events', async (t) => {
  const rig = watchYard({}, { mode: 'trigger' });
  t.match(rig.frame([detectionAt(300), detectionAt(700)]), [
    { track: null, zones: { length: 0 } },
    { track: null, zones: ['yard'] },
  ]);
  t.strictSame(
    [rig.counts().objects, rig.counts().zones, rig.eventSummary()],
    [{ person: 2 }, { yard: { person: 1 } }, []],
  );
});

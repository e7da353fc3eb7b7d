import t from 'tap';
import { detectionAt, MIDDLE, WHOLE_FRAME, watchScene } from './rig.js';

t.test('a blind camera has unknown counts and no events until it recovers', async (t) => {
  const keys = { zones: { yard: { points: WHOLE_FRAME, dwell_s: 5 } }, lines: { door: { points: MIDDLE } } };
  const rig = watchScene(keys);
  rig.hold(1, [detectionAt(400)]);
  rig.scenes.setBlind('gate', true);
  rig.configure(keys);
  rig.hold(10, [detectionAt(400)]);
  rig.walkAcross([400, 700]);
  t.strictSame(rig.eventSummary(), ['zone_enter', 'zone_exit lost']);
  t.strictSame(rig.counts(), { camera: 'gate', objects: null, zones: null, lines: { door: { in: {}, out: {} } } });

  rig.scenes.setBlind('gate', false);
  rig.hold(1, [detectionAt(700)]);
  t.strictSame(rig.eventSummary().slice(2), ['zone_enter']);
  t.strictSame(rig.counts().zones, { yard: { person: 1 } });
});

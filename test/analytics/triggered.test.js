import t from 'tap';
import { commander } from '../daemon/command-rig.js';
import { untilState } from '../support/cameras.js';
import { startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needsShared, sharedPath } from '../support/shared.js';
import { until } from '../support/wait.js';
import { detectionAt, WHOLE_FRAME, watchScene } from './rig.js';

t.test('a triggered camera counts two boxes of one object once, as a streaming one does', async (t) => {
  const boxes = [
    detectionAt(400, 400, { label: 'truck', score: 0.8 }),
    detectionAt(401, 400, { label: 'car' }),
    detectionAt(440, 400, { label: 'car' }),
  ];
  for (const mode of ['trigger', undefined]) {
    const rig = watchScene({ ...(mode && { mode }), zones: { yard: { points: WHOLE_FRAME } } });
    t.strictSame(
      rig.hold(1, boxes).map(({ zones }) => zones),
      [[], ['yard'], ['yard']],
    );
    t.strictSame([rig.counts().objects, rig.counts().zones.yard], [{ car: 2 }, { car: 2 }]);
  }
});

t.test('a real vehicle that YOLOX detects as both a car and a truck counts once', needsShared, async (t) => {
  const broker = await startMosquitto(t);
  const photo = sharedPath('vision/images/000000184324.jpg');
  const bay = { points: '[[0.17, 0.55], [0.25, 0.55], [0.25, 0.65], [0.17, 0.65]]' };
  const source = `gst://filesrc location=${photo} ! jpegdec ! imagefreeze ! video/x-raw,framerate=5/1 ! identity sync=true`;
  const daemon = await startDaemon(t, broker, {
    model: { path: sharedPath('vision/models/yolox_nano.onnx'), classes: ['car', 'truck', 'bus'], threads: 1 },
    cameras: { gate: { source, mode: 'trigger', zones: { bay } } },
  });
  await untilState(daemon, 'gate', 'streaming');
  t.match(await commander(broker, daemon)('trigger'), { ok: true });
  const { zones } = await until('counts', () => daemon.payloads('cameras/gate/counts').find(({ zones }) => zones));
  t.strictSame(Object.values(zones.bay), [1]);
});

import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { shareMatched } from '../support/boxes.js';
import { nextDetections, untilState } from '../support/cameras.js';
import { detect, startDaemon } from '../support/cli.js';
import { scorePayloads } from '../support/coco-score.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startRtspServer } from '../support/rtsp.js';
import { needsShared, sharedPath } from '../support/shared.js';

const VIDEO = '/usr/share/doc/opencv-doc/examples/data/vtest.avi';
const needsVideo = existsSync(VIDEO) ? needsShared : { skip: `no ${VIDEO}; it comes with Debian's opencv-doc` };
const YOLOX = sharedPath('vision/models/yolox_nano.onnx');
const reference = (file) => JSON.parse(readFileSync(sharedPath(`vision/${file}`), 'utf8'));
const people = ({ detections }) => detections.filter(({ label }) => label === 'person').length;

t.jobs = 2;

for (const model of ['yolov8n_int8', 'yolo26n_int8', 'yolov5n_fp16', 'deimv2_atto', 'yolox_nano']) {
  t.test(`${model} is within 0.01 mAP of the reference`, { ...needsShared }, async (t) => {
    const labels = reference('images/annotations.json');
    const photos = labels.images.map(({ file_name }) => sharedPath(`vision/images/${file_name}`));
    const flags = ['--model', sharedPath(`vision/models/${model}.onnx`), '--min-score', '0.001', '--nms-iou', '0.65'];
    const { map } = scorePayloads(labels, await detect(t, [...flags, ...photos]));
    // DEIMv2 has two references, and the linear one resizes as we do, without antialiasing.
    const { models } = reference('expected/map.json');
    const expected = (models[`${model}.linear`] ?? models[model]).evaluation.mAP_50_95;
    t.ok(Math.abs(map - expected) <= 0.01, `${map.toFixed(4)} against ${expected}`);
  });
}

t.test('every frame of a real video agrees with the reference', { ...needsVideo }, async (t) => {
  const expected = reference('expected/yolox_nano.vtest.json');
  const payloads = await detect(t, ['--model', YOLOX, VIDEO]);
  t.equal(payloads.length, expected.persons_per_frame.length);
  const total = payloads.reduce((sum, payload) => sum + people(payload), 0);
  t.ok(Math.abs(total / expected.totals.person - 1) < 0.02, `${total} people against ${expected.totals.person}`);
  const share = shareMatched(
    Object.entries(expected.frames).map(([frame, boxes]) => [payloads[frame].detections, boxes]),
  );
  t.ok(share >= 0.9, `${share.toFixed(3)} of the boxes match`);
});

t.test(
  'the same video goes from an RTSP server to a subscriber, before and after an outage',
  { ...needsVideo },
  async (t) => {
    const server = await startRtspServer(t, { video: VIDEO, seconds: 2 });
    const config = { model: { path: YOLOX }, cameras: { campus: { source: server.url } } };
    const daemon = await startDaemon(t, await startMosquitto(t), config);
    // Encoding it again moves some boxes across the threshold.
    const counts = reference('expected/yolox_nano.vtest.json').persons_per_frame.slice(0, 20);
    const isPlausible = (payload) =>
      people(payload) >= Math.min(...counts) - 1 && people(payload) <= Math.max(...counts) + 1;
    t.ok((await nextDetections(daemon, 'campus', 5)).every(isPlausible));
    await server.stop();
    await untilState(daemon, 'campus', 'lost');
    await server.start();
    t.ok((await nextDetections(daemon, 'campus', 5)).every(isPlausible));
  },
);

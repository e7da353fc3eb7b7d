import { copyFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cameraError, cameraStates, logLines, nextDetections, untilState } from '../support/cameras.js';
import { scratchFolder, startDaemon } from '../support/cli.js';
import { encodeClip, writeSceneImage } from '../support/clips.js';
import { startMosquitto } from '../support/mosquitto.js';
import { hasBoxes, sceneBoxes, showsEarlyScene, showsScene, turnBoxes } from '../support/scene.js';
import { until } from '../support/wait.js';

const SIZE = { width: 320, height: 240 };
const TURNS = [90, 180, 270];
const folder = scratchFolder(t);
const clip = await encodeClip(t, { seconds: 1 });
const photo = await writeSceneImage(t, join(folder, 'a "photo" ! 100%.jpg'));
const drawing = await writeSceneImage(t, join(folder, 'drawing.png'), SIZE, 'video/x-raw,format=RGB ! pngenc');
const cut = join(folder, 'cut.mkv');
const whole = readFileSync(await encodeClip(t, { seconds: 3, pattern: 'snow', width: 64, height: 48 }));
writeFileSync(cut, whole.subarray(0, whole.length / 4));
const late = join(folder, 'late.mkv');
const pattern = 'gst://videotestsrc is-live=true pattern=red';
const small = 'video/x-raw,width=64,height=48,framerate=5/1';

const cameras = {
  once: { source: clip },
  looped: { source: clip, loop: true },
  cut: { source: cut },
  late: { source: late, loop: true },
  photo: { source: photo, fps: 2 },
  drawing: { source: drawing, fps: 2 },
  slow: { source: photo, fps: 0.4, timeout_s: 1 },
  thinned: { source: 'test://', ...SIZE, fps: 20, max_fps: 4, timeout_s: 60 },
  odd: { source: 'test://', width: 405, height: 155, fps: 2 },
  opencv: { source: `${pattern} ! ${small} ! videoconvert ! video/x-raw,format=BGR ! appsink drop=true` },
  ending: { source: `${pattern} num-buffers=2 ! ${small}` },
  mistyped: { source: 'gst://videotestsrcc ! videoconvert' },
  huge: { source: `${pattern} ! video/x-raw,width=8200,height=16` },
  ...Object.fromEntries(TURNS.map((turn) => [`turned${turn}`, { source: photo, fps: 1, rotate_deg: turn }])),
};
const daemon = await startDaemon(t, await startMosquitto(t), { cameras });

t.test('a video plays once, in real time, and ends', async (t) => {
  await untilState(daemon, 'once', 'ended');
  t.same(cameraStates(daemon, 'once'), ['connecting', 'streaming', 'ended']);
  await until('the last frame', () => daemon.detections('once').at(-1)?.frame === 9);
  t.ok(daemon.detections('once').every((payload) => showsScene(payload, payload.frame / 10)));
});

t.test('a looped video stays streaming', async (t) => {
  await until('a third pass', () => daemon.detections('looped').at(-1)?.frame > 20);
  t.ok(daemon.detections('looped').every((payload) => showsScene(payload, (payload.frame % 10) / 10)));
  t.same(cameraStates(daemon, 'looped'), ['connecting', 'streaming']);
  t.equal((await logLines(daemon, 'looped', /./)).length, 1);
});

t.test('a truncated video plays what there is, with a warning', async (t) => {
  await untilState(daemon, 'cut', 'ended');
  await until('the warning', () => daemon.stderr.includes('camera cut: the video stops at'));
  t.ok(daemon.detections('cut').length > 0);
});

t.test('a file is waited for', async (t) => {
  t.match(await cameraError(daemon, 'late'), 'there is no such file');
  copyFileSync(clip, `${late}.part`);
  renameSync(`${late}.part`, late);
  t.ok((await nextDetections(daemon, 'late', 1)).every(showsEarlyScene));
});

t.test('an image repeats', async (t) => {
  for (const name of ['photo', 'drawing']) {
    await until('repeats', () => daemon.detections(name).length >= 3);
    t.ok(daemon.detections(name).every((payload) => showsScene(payload, 1)));
  }
  await until('two slow frames', () => daemon.detections('slow').length >= 2);
  t.same(cameraStates(daemon, 'slow'), ['connecting', 'streaming'], 'a gap that was asked for is no silence');
});

t.test('rotate_deg turns the image clockwise', async (t) => {
  for (const turn of TURNS) {
    const payload = await until('a frame', () => daemon.detections(`turned${turn}`)[0]);
    t.equal(payload.width, turn === 180 ? 320 : 240);
    t.ok(hasBoxes(payload, turnBoxes(sceneBoxes(SIZE, 1), SIZE, turn)), `${turn}`);
  }
});

t.test('max_fps skips frames, and counts them', async (t) => {
  await until('skipped frames', () => daemon.health().cameras.thinned.skipped >= 40);
  const payloads = daemon.detections('thinned');
  t.ok(payloads.length - 2 <= (4 * (payloads.at(-1).uptime_ms - payloads[0].uptime_ms)) / 1000);
  t.ok(payloads.every((payload) => showsScene(payload, payload.frame / 20)));
});

t.test('test:// takes any size', (t) => {
  t.match(daemon.detections('odd')[0], { width: 405, height: 155 });
  t.ok(daemon.detections('odd').every((payload) => showsScene(payload, payload.frame / 2)));
  t.end();
});

t.test('gst://', async (t) => {
  const [payload] = await nextDetections(daemon, 'opencv', 1);
  t.ok(hasBoxes(payload, { red_square: [0, 0, 64, 48] }), 'a pipeline may end in an appsink of its own');
  await until('a rebuild after the end', () => daemon.health().cameras.ending.reconnects >= 1);
  t.match(await cameraError(daemon, 'mistyped'), /no element "videotestsrcc"; try the pipeline/);
  t.match(await cameraError(daemon, 'huge'), 'its frames are 8200x16, above the limit of 8192');
});

t.test('a file that has ended is not played again by a new vision process', async (t) => {
  const played = daemon.detections('once').length;
  const { pid } = daemon.health().vision;
  process.kill(pid, 'SIGKILL');
  await until('another vision process', () => ![pid, null].includes(daemon.health().vision.pid));
  await nextDetections(daemon, 'looped');
  t.equal(daemon.detections('once').length, played);
  t.equal(cameraStates(daemon, 'once').at(-1), 'ended');
});

// Blind cameras through the real daemon, in real time. The waits overlap.
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder, startDaemon } from '../support/cli.js';
import { gstLaunch, writeSceneImage } from '../support/clips.js';
import { convert } from '../support/imagemagick.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startRtspServer } from '../support/rtsp.js';
import { standInBackend } from '../support/stand-in-backend.js';
import { needsNoNvidia, standInNvidia } from '../support/stand-in-cameras.js';
import { until } from '../support/wait.js';

const folder = scratchFolder(t);
const path = (name) => join(folder, name);
const SMALL = 'video/x-raw,format=I420,width=160,height=120,framerate=2/1';
const zones = {
  all: {
    points: [
      [0, 0],
      [1, 0],
      [1, 1],
      [0, 1],
    ],
  },
};

function blackPicture(name) {
  convert('-size 320x240 xc:black -type truecolor -sampling-factor 2x2', [path(name)]);
  return path(name);
}

/** Serves the scene standing still, with a key frame each second. */
async function stillCamera(name, noise) {
  const file = path(`${name}.mkv`);
  await gstLaunch(
    `compositor name=both sink_1::alpha=${noise} ! videoconvert ! video/x-raw,format=I420 ! identity eos-after=16`,
    '! x264enc tune=zerolatency threads=1 pass=quant key-int-max=5 ! h264parse ! matroskamux ! filesink',
    [`location=${file}`, 'filesrc', `location=${scene}`],
    '! jpegdec ! imagefreeze ! video/x-raw,framerate=5/1 ! both.sink_0',
    'videotestsrc pattern=snow ! video/x-raw,width=320,height=240,framerate=5/1 ! both.sink_1',
  );
  return { source: (await startRtspServer(t, { file })).url, max_fps: 1, timeout_s: 60, zones };
}

const scene = await writeSceneImage(t, path('scene.jpg'));
const lens = blackPicture('lens.jpg');
const black = { source: `gst://videotestsrc is-live=true pattern=black ! ${SMALL}`, timeout_s: 60, zones };
const cameras = {
  covered: {
    ...black,
    source: `gst://multifilesrc location=${lens} caps=image/jpeg,framerate=2/1 ! jpegdec`,
  },
  triggered: { ...black, mode: 'trigger' },
  frozen: await stillCamera('frozen', 0),
  still: await stillCamera('still', 0.02),
  blackPicture: { source: blackPicture('black.jpg'), fps: 1 },
  image: { source: packagePath('assets/check-photo.jpg'), fps: 1 },
  test: { source: 'test://', width: 64, height: 48, fps: 1 },
};
const daemon = await startDaemon(t, await startMosquitto(t), { cameras });

const findingOf = (daemon, name) =>
  daemon.health()?.findings.find(({ cause, camera }) => cause === 'camera_blind' && camera === name);
const counts = (name) => daemon.payloads(`cameras/${name}/counts`).at(-1);

t.jobs = 4;

t.test('a covered camera has a finding and unknown counts, until it sees again', async (t) => {
  await until('counts', () => counts('covered')?.zones);
  const finding = await until('the finding', () => findingOf(daemon, 'covered'), 60_000);
  t.ok(finding.values.featureless_s >= 15 && finding.values.featureless_s <= 30);
  t.match(finding.remedy, 'blind_check: false');
  t.match(daemon.health(), { state: 'degraded', cameras: { covered: { state: 'streaming' } } });
  await until('unknown counts', () => counts('covered').zones === null && counts('covered').objects === null);
  await until('a triggered camera to have it too', () => findingOf(daemon, 'triggered'));

  renameSync(await writeSceneImage(t, path('next.jpg')), lens);
  await until('the finding to clear', () => !findingOf(daemon, 'covered'));
  await until('counts again', () => counts('covered').objects?.red_square === 1);
});

t.test('a frozen camera is blind, and a still scene, an image and test:// are not', async (t) => {
  const finding = await until('the finding', () => findingOf(daemon, 'frozen'), 120_000);
  t.ok(finding.values.frozen_s >= 65 && finding.values.frozen_s <= 90);
  await until('unknown counts', () => counts('frozen').zones === null);
  const events = () => daemon.payloads('events');
  await until('its stays to end', () =>
    events().some(({ type, camera }) => type === 'zone_exit' && camera === 'frozen'),
  );
  const later = daemon.detections('still').length + 5;
  await until('a few seconds more', () => daemon.detections('still').length >= later);
  const raised = events().filter(({ type, finding }) => type === 'finding_raised' && finding.cause === 'camera_blind');
  t.same(new Set(raised.map(({ finding }) => finding.camera)), new Set(['covered', 'triggered', 'frozen']));
  t.equal(counts('still').objects.red_square, 1);
});

t.test('a zero-copy camera is checked, unless blind_check is off', { ...needsNoNvidia }, async (t) => {
  const [nvidia, gpu] = [await standInNvidia(t), standInBackend(t)];
  const { url } = await startRtspServer(t, { pattern: 'black', width: 160, height: 120, fps: 5 });
  const camera = { source: url, timeout_s: 60 };
  const config = { cameras: { dark: camera, unlit: { ...camera, blind_check: false } }, model: { path: gpu.model } };
  const jetson = await startDaemon(t, await startMosquitto(t), config, { ...nvidia.env, ...gpu.env });
  await until('the finding to have stood for a while', () => findingOf(jetson, 'dark')?.values.featureless_s > 25);
  t.equal(jetson.health().cameras.dark.zero_copy.state, 'on');
  t.notOk(findingOf(jetson, 'unlit'));
});

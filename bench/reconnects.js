// Do memory, threads and descriptors stay flat while a camera comes and goes?
//
//   node bench/reconnects.js [ROUNDS] [--json]
//
// A child takes the place of the vision process, with its camera code and its options, and with almost no back-off.
// In each round a real RTSP server starts, gives a detection and is killed. Meanwhile the connection is refused, and a
// second camera keeps trying a wrong password.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Backoff } from '../dist/common/backoff.js';
import { defaultSettings } from '../dist/config/load.js';
import { locateModel } from '../dist/models/locate.js';
import { loadAddon } from '../dist/vision/addon.js';
import { Camera } from '../dist/vision/capture/camera.js';
import { visionNodeOptions } from '../dist/vision/client/vision-process.js';
import { openDetector } from '../dist/vision/detector/detector.js';
import { startRtspServer } from '../test/support/rtsp.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

if (!process.send) {
  const [status] = await once(fork(process.argv[1], process.argv.slice(2), visionNodeOptions()), 'exit');
  process.exit(status ?? 1);
}

const SAMPLES = 10;
const RETRY_MS = 30;
const { values: flags, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const roundsPerSample = Math.ceil(Number(positionals[0] ?? 300) / SAMPLES);

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const log = { debug() {}, info() {}, warn() {}, error: console.error };
const counts = { connected: 0, lost: 0 };

function fail(message) {
  throw new Error(message);
}

function startCamera({ addon, loop }, name, settings) {
  const onReport = ({ state }) => counts[state === 'streaming' ? 'connected' : 'lost']++;
  const backoff = new Backoff(RETRY_MS, RETRY_MS);
  const camera = new Camera({ name, settings, addon, loop, log, backoff, onReport, onStuck: () => fail('stuck') });
  camera.start();
  return camera;
}

async function runRounds(detector, server, settings) {
  const cameras = Object.entries(settings).map(([name, each]) => startCamera(detector, name, each));
  let results = 0;
  detector.listeners.set(cameras[0].id, () => results++);
  for (let round = 0; round < roundsPerSample; round++) {
    const before = { results, connected: counts.connected };
    await server.start();
    await until('a detection', () => counts.connected > before.connected && results > before.results);
    await server.stop();
  }
  // Measured with no pipeline up, so that every sample is of the same state.
  await Promise.all(cameras.map((camera) => camera.stop()));
  for (const { id } of cameras) detector.loop.removeCamera(id);
}

function measure() {
  collectGarbage();
  return {
    ...counts,
    rss_mb: Math.round(process.memoryUsage.rss() / 1e5) / 10,
    threads: readdirSync('/proc/self/task').length,
    descriptors: readdirSync('/proc/self/fd').length,
  };
}

await runScript(async (t) => {
  const server = await startRtspServer(t, { width: 1280, height: 720, seconds: 1, user: 'admin', password: 'right' });
  await server.stop();
  const signedIn = (password) => ({ source: server.url.replace('//', `//admin:${password}@`) });
  const overrides = { model: { path: 'test-scene' }, cameras: { right: signedIn('right'), wrong: signedIn('wrong') } };
  const settings = defaultSettings({ env: {}, overrides });
  const model = await locateModel(settings.model, settings.state_dir, log);
  const detector = await openDetector({ addon: loadAddon(), model, settings: settings.model, log, onFailure: fail });
  t.teardown(() => detector.loop.stop());

  for (let sample = 0; sample < SAMPLES; sample++) {
    await runRounds(detector, server, settings.cameras);
    const figures = measure();
    console.log(flags.json ? JSON.stringify(figures) : Object.entries(figures).flat().join('\t'));
  }
});

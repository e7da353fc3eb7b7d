// The daemon's memory with a full disk and the broker away, when events can wait nowhere but in memory:
//   node bench/full-disk-memory.js events|reloads
// `events` makes 1,000 a second for two minutes. `reloads` adds and removes 16 missing cameras 120 times, as fast as it
// can. The full disk is simulated by a preloaded library.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { privateFolderIn } from '../dist/outputs/status-socket/address.js';
import { callDaemon } from '../dist/outputs/status-socket/client.js';
import { startReloadable } from '../test/daemon/reload-rig.js';
import { residentMb } from '../test/daemon/soak.js';
import { faultyDisk } from '../test/store/faulty-disk.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const SAMPLES = 6;
const SAMPLE_MS = 20_000;
const ROUNDS_PER_SAMPLE = 20;
const CAMERAS = 16;
const gate = { source: 'test://' };

async function churnCameras(rig) {
  const missing = Array.from({ length: CAMERAS }, (_, id) => [`c${id}`, { source: join(rig.stateDir, 'missing.mp4') }]);
  const reloadWith = (cameras) => {
    rig.config.cameras = { gate, ...Object.fromEntries(cameras) };
    rig.save();
    return callDaemon(privateFolderIn(rig.stateDir), 'reload');
  };
  const lost = async () => Object.values((await rig.health()).cameras).filter(({ state }) => state === 'lost').length;
  for (let round = 0; round < ROUNDS_PER_SAMPLE; round++) {
    await reloadWith(missing);
    await until('the losses', async () => (await lost()) >= CAMERAS);
    await reloadWith([]);
  }
}

await runScript(async (t) => {
  const reloads = process.argv[2] === 'reloads';
  const [broker, disk] = [await startMosquitto(t), faultyDisk(t)];
  const env = { ...disk.env, NODE_OPTIONS: `--import=${new URL('event-flood.js', import.meta.url)}` };
  const rig = await startReloadable(t, broker, { cameras: { gate } }, { env });
  const report = async () => {
    const { outbox, config, memory_mb } = await rig.health();
    const [rss_mb, peak_mb] = ['VmRSS', 'VmHWM'].map((field) => Math.round(residentMb(rig.daemon.child.pid, field)));
    console.log(JSON.stringify({ reloads: config.reloads, ...outbox, rss_mb, peak_mb, vision_mb: memory_mb.vision }));
  };
  await rig.nextFrame('gate');
  await broker.stop();
  disk.fail('ENOSPC');
  if (!reloads) rig.daemon.child.kill('SIGUSR2');
  await sleep(2000).then(report);
  for (let sample = 0; sample < SAMPLES; sample++) await (reloads ? churnCameras(rig) : sleep(SAMPLE_MS)).then(report);
});

// The daemon's memory with a full disk and the broker away, when events can wait nowhere but in memory:
//   node bench/full-disk-memory.js [ROUNDS]
// In each round one reload adds cameras whose files are missing, and another removes them. That makes three events for
// each. The full disk is simulated by a preloaded library.
import { join } from 'node:path';
import { privateFolderIn } from '../dist/status/address.js';
import { ask } from '../dist/status/client.js';
import { startReloadable } from '../test/daemon/reload-rig.js';
import { residentMb } from '../test/daemon/soak.js';
import { faultyDisk } from '../test/store/faulty-disk.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const SAMPLES = 6;
const CAMERAS = 16;
const roundsPerSample = Math.ceil(Number(process.argv[2] ?? 180) / SAMPLES);

await runScript(async (t) => {
  const [broker, disk] = [await startMosquitto(t), faultyDisk(t)];
  const gate = { source: 'test://' };
  const rig = await startReloadable(t, broker, { cameras: { gate } }, { env: disk.env });
  const missing = Array.from({ length: CAMERAS }, (_, id) => [`c${id}`, { source: join(rig.stateDir, 'missing.mp4') }]);
  const reloadWith = (cameras) => {
    rig.config.cameras = { gate, ...Object.fromEntries(cameras) };
    rig.save();
    return ask(privateFolderIn(rig.stateDir), 'reload');
  };
  await rig.nextFrame('gate');
  await broker.stop();
  disk.fail('ENOSPC');

  const { pid } = rig.daemon.child;
  for (let sample = 0; sample < SAMPLES; sample++) {
    for (let round = 0; round < roundsPerSample; round++) {
      await reloadWith(missing);
      const isLost = ({ state }) => state === 'lost';
      await until(
        'the losses',
        async () => Object.values((await rig.health()).cameras).filter(isLost).length >= CAMERAS,
      );
      await reloadWith([]);
    }
    const { outbox, config, memory_mb } = await rig.health();
    const [rss_mb, peak_mb] = ['VmRSS', 'VmHWM'].map((field) => Math.round(residentMb(pid, field)));
    console.log(JSON.stringify({ reloads: config.reloads, ...outbox, rss_mb, peak_mb, vision_mb: memory_mb.vision }));
  }
});

// Frame to boxes in the real daemon against the bare network, on the whole card and at an Orin's width, quiet and beside
// busy programs.
import { resolve } from 'node:path';
import { program } from 'commander';
import { round } from '../dist/common/statistics.js';
import {
  besideBusyPrograms,
  DEVICES,
  decodedCamera,
  latencyOf,
  startBareNetwork,
  startBroker,
  startPausedDaemon,
  writeFrames,
} from './gpu-rig.js';
import { runScript } from './script.js';

const flags = program
  .argument('<photos...>')
  .requiredOption('--model <file>', 'YOLOX-nano as TorchScript')
  .option('--seconds <seconds>', 'time for each row', Number, 10)
  .option('--wake <modes>', 'the wake-ups to try; the first also runs under load', (list) => list.split(','), ['auto'])
  .parse()
  .opts();
const model = { path: resolve(flags.model), input_size: '416x416' };

await runScript(async (t) => {
  const broker = await startBroker(t);
  const cameras = { one: decodedCamera(await writeFrames(t, program.args)) };

  // Loading takes far longer than a turn, so all load at once.
  const startAllOn = (device) =>
    Promise.all([
      device,
      startBareNetwork(t, device, model),
      ...flags.wake.map((wake) => startPausedDaemon(t, broker, device, { model, cameras, latency: { wake } })),
    ]);
  const rows = {};
  for (const [device, timeBare, ...daemons] of await Promise.all(Object.values(DEVICES).map(startAllOn))) {
    for (const [index, daemon] of daemons.entries()) {
      for (const busy of device === DEVICES.orin && index === 0 ? [0, 1, 2] : [0]) {
        const before = await timeBare();
        const recorded = await besideBusyPrograms(t, device, busy, () => daemon.record(flags.seconds));
        const bare = round((before + (await timeBare())) / 2, 3);
        const latency = latencyOf(recorded);
        rows[`${device.title}, ${flags.wake[index]}${busy ? `, ${busy} busy a core` : ''}`] = {
          bare,
          ratio: round(latency.p50 / bare, 3),
          ...latency,
          wake: recorded.health.wake.mode,
        };
      }
    }
  }
  console.table(rows);
});

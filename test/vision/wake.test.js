import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cachedWakeChoice } from '../../dist/vision/detector/wake-cache.js';
import { cheapestThatHelps } from '../../dist/vision/detector/wake-choice.js';
import { scratchFolder, startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { standInBackend } from '../support/stand-in-backend.js';
import { until } from '../support/wait.js';

const around = (ms) => [0, 1, -1, 2, -2, 1, -1, 0].map((step) => ms + step * 0.002);

t.test('the cheapest mode that helps is chosen, and off wins a tie', async (t) => {
  const choose = (off, tiny, whole) =>
    cheapestThatHelps({ off: around(off), tiny: around(tiny), whole: around(whole) });
  t.equal(choose(1, 1, 1), 'off');
  t.equal(choose(1, 0.98, 0.98), 'off', 'a gain too small to pay for');
  t.equal(choose(1, 0.8, 0.796), 'tiny');
  t.equal(choose(1, 0.8, 0.785), 'whole', 'the step from tiny costs less than the step from off');
  t.equal(choose(1, 0.9, 0.8), 'whole');
  t.equal(choose(1, 1.1, 0.8), 'whole');
  t.equal(cheapestThatHelps({ off: around(1), tiny: around(1) }), 'off', 'a mode that was not tried');
  t.equal(cheapestThatHelps({ off: [1, 2, 2, 1, 2, 1, 2], tiny: [2, 1, 1, 2, 1, 2, 1] }), 'off', 'luck');
  t.equal(cheapestThatHelps({ off: [1, 2, 3, 4], tiny: [0.8, 1.6, 2.4, 3.2] }), 'tiny', 'a drifting machine');
});

/** A detector whose frames take the time that `timeOf` returns for their wake-up. */
function scriptedDetector(timeOf, { sha256 = 'a', frameMs = 1, integrated = false } = {}) {
  const detector = { addon: { testSceneImage() {} }, model: { sha256 }, frameMs, integrated, spinWait: !integrated };
  const replayGaps = async (_, { steps, inSurfaces }) => ({
    samples: steps.flatMap(({ wake, frames, spinWait = detector.spinWait }) => {
      detector.spinWait = spinWait;
      return Array.from({ length: frames }, () => ({ totalMs: timeOf(wake, { spinWait, inSurfaces }) }));
    }),
  });
  return Object.assign(detector, { loop: { replayGaps } });
}

t.test('an integrated GPU spins only after a gain in its own trial, on the route of its cameras', async (t) => {
  const folder = scratchFolder(t);
  const choose = async (timeOf, inSurfaces) => {
    const detector = scriptedDetector(timeOf, { integrated: true });
    const choice = await cachedWakeChoice(detector, inSurfaces, folder, { info() {} });
    t.equal(detector.spinWait, choice.spin_wait, 'the detector is left with the choice');
    return choice;
  };
  const helpsSurfaces = (_, { spinWait, inSurfaces }) => (spinWait ? (inSurfaces ? 0.9 : 0.99) : 1);
  t.match(await choose(helpsSurfaces, false), { spin_wait: false, chosen_by: 'measurement' });
  t.match(await choose(helpsSurfaces, true), { spin_wait: true, chosen_by: 'measurement' });
  t.match(await choose(() => 1, true), { spin_wait: true, chosen_by: 'memory' });

  const file = join(folder, 'wake.json');
  const { setup } = JSON.parse(readFileSync(file)).choices[0];
  writeFileSync(file, JSON.stringify({ format: 1, choices: [{ setup, mode: 'tiny', measured_ms: { tiny: 1 } }] }));
  const discrete = scriptedDetector(() => 1);
  t.match(await cachedWakeChoice(discrete, false, folder), { mode: 'tiny', chosen_by: 'memory' }, 'a released file');
  t.match(await choose(() => 1, false), { chosen_by: 'measurement' }, 'which had no trial of the wait');
  t.match(await choose(() => 1, false), { spin_wait: false, chosen_by: 'memory' });
});

t.test('the choice is cached for each model', async (t) => {
  const folder = scratchFolder(t);
  const warnings = [];
  const log = { info() {}, warn: (line) => warnings.push(line) };
  const helped = (wake) => (wake === 'whole' ? 1 : 2);
  const choose = (timeOf, options, stateDir = folder) =>
    cachedWakeChoice(scriptedDetector(timeOf, options), false, stateDir, log);
  const file = join(folder, 'wake.json');

  let turn = 0;
  t.match(await choose(() => 1 + (turn++ % 4)), { mode: 'tiny' }, 'a noisy trial keeps the wake-up on');
  const besideAnotherProgram = (wake) => ({ off: 1.752, tiny: 1.978, whole: 1.776 })[wake];
  t.match(await choose(besideAnotherProgram, { frameMs: 0.6 }), { mode: 'tiny' }, 'and so does a shared GPU');
  t.notOk(existsSync(file), 'not when the machine was busy');

  const measured = { mode: 'whole', chosen_by: 'measurement', measured_ms: { off: 2, tiny: 2, whole: 1 } };
  t.same(await choose(helped), measured);
  t.match(await choose(() => 1, { sha256: 'b' }), { mode: 'off', chosen_by: 'measurement' });
  t.same(await choose(() => 1), { ...measured, chosen_by: 'memory' });
  t.same((await choose(helped, { sha256: 'c', frameMs: 50 })).measured_ms, { off: 2, tiny: 2 }, 'whole costs too much');

  writeFileSync(file, readFileSync(file).subarray(0, 50));
  t.same(await choose(helped), measured, 'a damaged file is measured again');
  t.same(await choose(helped, {}, join(file, 'below')), measured, 'a folder that cannot be written costs a warning');
  t.match(warnings, [/make state_dir writable/]);
});

t.test('the daemon wakes a simulated GPU, publishes the cost, and sends one message for each frame', async (t) => {
  const gpu = standInBackend(t, { networkMs: 1 });
  const config = {
    model: { path: gpu.model },
    latency: { wake: 'whole' },
    cameras: { a: { source: 'test://', fps: 10 } },
  };
  const daemon = await startDaemon(t, await startMosquitto(t), config, gpu.env);
  const wake = await until('wake-ups', () => daemon.health()?.wake?.wake_ups > 10 && daemon.health().wake);
  t.match(wake, { mode: 'whole', chosen_by: 'config' });
  t.ok(wake.device_time_pct > 0 && wake.cpu_spin_pct > 0);
  const frames = daemon.detections('a').map(({ frame }) => frame);
  t.same(frames, [...new Set(frames)]);
});

t.test('with auto, the daemon measures every mode', async (t) => {
  const gpu = standInBackend(t, { networkMs: 1, idlePenaltyMs: 3 });
  const config = { model: { path: gpu.model }, latency: { wake: 'auto' }, cameras: { a: { source: 'test://' } } };
  const daemon = await startDaemon(t, await startMosquitto(t), config, gpu.env);
  const wake = await until('the choice', () => daemon.health()?.wake);
  t.match(wake, { chosen_by: 'measurement', measured_ms: { off: Number, tiny: Number, whole: Number } });
  t.ok(wake.measured_ms.off >= 4, 'off found the simulated GPU dozing');
});

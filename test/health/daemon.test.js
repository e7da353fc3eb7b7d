import t from 'tap';
import { scratchFolder } from '../support/cli.js';
import { until } from '../support/wait.js';
import { findingEvents, INJECTIONS, simulatedGpu, startSettled, stopDaemon } from './injections.js';
import { pacedCamera } from './paced-camera.js';

// On a loaded machine cpu_contention is true, so these ask only that the injected cause be named. bench/causes.js asks for more.

const activeFinding = (daemon, cause) => daemon.health().findings.find((finding) => finding.cause === cause);

async function raisedThenCleared(t, daemon, cause, clear) {
  const event = (type) => until(`${type} ${cause}`, () => findingEvents(daemon, type, cause)[0]);
  const { finding } = await event('finding_raised');
  t.match(await until(`${cause} in health`, () => activeFinding(daemon, cause)), {
    since: finding.since,
    camera: finding.camera,
  });
  t.not(daemon.health().state, 'ok');
  clear();
  await event('finding_cleared');
  await until(`${cause} to leave health`, () => !activeFinding(daemon, cause));
  return finding;
}

t.jobs = 3;

for (const cause of ['gpu_contention', 'overload', 'storage']) {
  t.test(`${cause} is raised, then cleared`, async (t) => {
    const rig = await INJECTIONS.find((injection) => injection.cause === cause).prepare(t);
    const { broker, daemon } = await startSettled(t, rig);
    rig.inject(broker);
    await raisedThenCleared(t, daemon, cause, rig.clear);
  });
}

t.test('thermal_throttle is raised, and the guard outlives the vision process', async (t) => {
  const rig = simulatedGpu(t);
  const { daemon } = await startSettled(t, rig);
  t.match(daemon.health(), {
    clocks: { locked: true, power_mode: '25W' },
    board: { gpu_mhz: 918, ram_total_mb: 7620 },
    stages_ms: { infer: { baseline: Number, p50: Number, p99: Number } },
    thermal_guard: { enabled: true, active: false },
  });
  const skipped = () => daemon.health().cameras.scene.skipped;
  t.equal(skipped(), 0);

  rig.board.throttle();
  await until('frames to be left out', () => daemon.health().thermal_guard.rate_pct < 100 && skipped() > 0);
  process.kill(daemon.health().vision.pid, 'SIGKILL');
  await until('the loss', () => daemon.health().vision.restarts === 1);
  const before = skipped();
  // Warm: the guard holds its step, so the limit in the new process must be the one from before the restart.
  const finding = await raisedThenCleared(t, daemon, 'thermal_throttle', () => {
    rig.board.cool();
    rig.board.heat(92);
  });
  t.match(finding.values, { gpu_c: 99.5, throttle_c: 99 });
  await until('the new process to leave frames out', () => skipped() > before + 5);
});

t.test('a camera is lost and restored', async (t) => {
  const { source, pace } = await pacedCamera(t, 10);
  const { daemon } = await startSettled(t, { config: { cameras: { paced: { source } } } });
  pace(0);
  t.equal((await raisedThenCleared(t, daemon, 'camera_lost', () => pace(10))).camera, 'paced');
  t.match(
    daemon.payloads('events').filter(({ type }) => type.startsWith('camera_')),
    [
      { type: 'camera_lost', camera: 'paced', error: String },
      { type: 'camera_restored', camera: 'paced', lost_s: Number },
    ],
  );
});

t.test('the baseline outlives the daemon, until it is reset', async (t) => {
  const rig = simulatedGpu(t, 'none');
  rig.config.state_dir = scratchFolder(t);
  const first = await startSettled(t, rig);
  await stopDaemon(first.daemon);

  rig.gpu.behave({ networkMs: 45 });
  const { broker, daemon } = await startSettled(t, rig);
  const inferMs = () => daemon.health().stages_ms.infer.baseline;
  t.equal(inferMs(), first.daemon.health().stages_ms.infer.baseline);
  await broker.publish('steadyframe/rig/commands/reset_baseline', '{}');
  t.match(await until('the reply', () => daemon.payloads('replies/reset_baseline')[0]), { ok: true });
  await until('a baseline of the slower network', () => inferMs() >= 45);
});

import t from 'tap';
import { retainedOn, SCENE, startReloadable } from '../daemon/reload-rig.js';
import { runCli, startCli } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';

// Each shape starts left of this line, and is well past it for most of its round trip.
const DOOR = { points: '[[0.25, 1], [0.25, 0]]', classes: ['green_circle', 'blue_diamond'] };
const EVERYWHERE = { points: '[[0, 0], [1, 0], [1, 1], [0, 1]]', classes: ['red_square'], dwell_s: 0.5 };
const TOP = { points: '[[0, 0], [1, 0], [1, 0.4], [0, 0.4]]' };

const broker = await startMosquitto(t);
const gate = { ...SCENE, fps: 10, lines: { door: DOOR }, zones: { yard: EVERYWHERE } };
const rig = await startReloadable(t, broker, { cameras: { gate } });
const counts = () => rig.payloads('cameras/gate/counts').at(-1);
const eventsOf = (wanted) => rig.payloads('events').filter(({ type }) => type === wanted);

t.test('tracks, events and counts reach a subscriber', async (t) => {
  await until('both crossings', () => Object.keys(counts()?.lines.door.in ?? {}).length === 2);
  await until('their events', () => eventsOf('line_cross').length >= 2 && eventsOf('zone_dwell').length > 0);
  t.hasStrict(counts(), {
    device: 'rig',
    objects: { red_square: 1, green_circle: 1, blue_diamond: 1 },
    zones: { yard: { red_square: 1 } },
  });
  const [crossing] = eventsOf('line_cross');
  t.match(crossing, { id: String, camera: 'gate', line: 'door', direction: 'in', label: 'green_circle' });
  const frame = rig.detections('gate').find(({ uptime_ms }) => uptime_ms === crossing.uptime_ms);
  t.match(
    frame.detections.find(({ track }) => track === crossing.track),
    { box: crossing.box, zones: { length: 0 } },
    "an event has its frame's time and box",
  );
  t.ok((await retainedOn(broker))['steadyframe/rig/cameras/gate/counts']);
});

t.test('a class that the model lacks is refused by config check, reload, doctor and run', async (t) => {
  gate.zones = { yard: { ...EVERYWHERE, classes: ['red_sqare'] } };
  const fault = 'cameras.gate.zones.yard.classes: the model has no class red_sqare';
  t.match(await rig.reload(), { status: 78, stderr: `${fault}; did you mean red_square?` });
  t.match((await rig.health()).config.refused, 'a class that the model lacks');
  t.match(await runCli(t, ['config', 'check', '--config', rig.file]), { status: 78, stderr: fault });

  const elsewhere = {
    STEADYFRAME_STATE_DIR: `${rig.stateDir}2`,
    STEADYFRAME_DEVICE_ID: 'other',
    STEADYFRAME_MODEL__MIN_SCORE: '0.3',
  };
  t.match(await runCli(t, ['run', '--config', rig.file], elsewhere), { status: 78, stderr: fault });
  const checks = JSON.parse((await runCli(t, ['doctor', '--json', '--config', rig.file], elsewhere)).stdout).checks;
  t.match(
    ['model', 'camera gate'].map((wanted) => checks.find(({ name }) => name === wanted)),
    [{ result: 'fail', detail: fault }, { result: 'pass' }],
  );
});

t.test('a reload changes zones and masks without reopening the camera', async (t) => {
  gate.zones = { yard: EVERYWHERE };
  gate.masks = { top: TOP };
  t.equal((await rig.reload()).status, 0);
  await rig.nextFrame('gate', ({ detections }) => detections.length === 2);
  await until('the exit', () => eventsOf('zone_exit').some(({ reason }) => reason === 'lost'));
  t.strictSame(rig.texts('cameras/gate/status'), ['connecting', 'streaming']);
});

t.test('a lost camera leaves the totals, which equal the events and outlive a kill', async (t) => {
  gate.source = '/no/such.mp4';
  await rig.reload();
  await until('the loss', () => eventsOf('camera_lost').length > 0);
  t.hasStrict(counts(), { objects: null, zones: null });
  const tally = { in: {}, out: {} };
  for (const { direction, label } of eventsOf('line_cross'))
    tally[direction][label] = (tally[direction][label] ?? 0) + 1;
  t.strictSame(counts().lines.door, tally);

  const { run } = counts();
  rig.daemon.child.kill('SIGKILL');
  await rig.daemon.ended;
  startCli(t, ['run', '--config', rig.file]);
  const first = await until('the next run', () => rig.payloads('cameras/gate/counts').find((one) => one.run !== run));
  t.strictSame(first.lines.door, tally);

  await broker.publish('steadyframe/rig/commands/reset_counts', '{"lines":"door"}');
  const refusal = await until('the refusal', () => rig.payloads('replies/reset_counts')[0]);
  t.match(refusal, { ok: false, error: /nothing was done.*the fields are request_id, camera, line/ });

  await broker.publish('steadyframe/rig/commands/reset_counts', '{"request_id":"midnight"}');
  const reply = await until('the reply', () => rig.payloads('replies/reset_counts')[1]);
  t.hasStrict(reply, { request_id: 'midnight', ok: true, stored: true, reset: [{ line: 'door', ...tally }] });
  t.strictSame(counts().lines.door, { in: {}, out: {} });
});

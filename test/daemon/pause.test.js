import { setTimeout as sleep } from 'node:timers/promises';
import { connectAsync } from 'mqtt';
import t from 'tap';
import { WHOLE_FRAME } from '../analytics/rig.js';
import { cameraStates, untilState } from '../support/cameras.js';
import { encodeClip } from '../support/clips.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';
import { commander } from './command-rig.js';
import { SCENE, startReloadable } from './reload-rig.js';

const scene = { ...SCENE, fps: 10, timeout_s: 60 };
const zones = { whole: { points: WHOLE_FRAME } };

const broker = await startMosquitto(t);
const rig = await startReloadable(t, broker, {
  // So that health is only ever published for a reason.
  health: { interval_s: 3600 },
  cameras: {
    gate: { ...scene, zones },
    yard: scene,
    belt: { ...scene, mode: 'trigger' },
    clip: { source: await encodeClip(t, { seconds: 0.2 }) },
    gone: { source: '/dev/v4l/by-id/absent' },
  },
});
const ALL = Object.keys(rig.config.cameras);
const command = commander(broker, rig);
const published = () => rig.payloads('health').at(-1);
const occupancy = () => rig.payloads('cameras/gate/counts').at(-1)?.zones;
const events = (type, camera) =>
  rig.payloads('events').filter((event) => event.type === type && event.camera === camera);
const statesNow = async () => Object.values((await rig.health()).cameras).map(({ state }) => state);

await until('three shapes in the zone', () => Object.keys(occupancy()?.whole ?? {}).length === 3);
for (const [camera, state] of Object.entries({ belt: 'streaming', clip: 'ended', gone: 'lost' })) {
  await untilState(rig, camera, state);
}

await t.test('a bad command pauses nothing', async (t) => {
  const error = `"camera" is missing or invalid; set "camera" to one of ${ALL.join(', ')}, or leave it out for all`;
  for (const camera of ['door', '', null, 0, ['gate'], '__proto__']) {
    t.match(await command('pause', { camera }), { ok: false, error });
  }
  t.match(await command('resume', { camera: 'door' }), { ok: false, error });
  t.match(await command('pause', { cameras: ['gate'] }), { ok: false, error: 'the fields are request_id, camera' });
  t.notOk((await statesNow()).includes('paused'));
});

await t.test('one camera', async (t) => {
  t.has(await command('pause', { camera: 'gate' }), { ok: true, changed: ['gate'], paused: ['gate'] });
  const inferred = rig.detections('gate').length;
  t.same((await command('pause', { camera: 'gate' })).changed, []);
  t.match(published(), { paused: false, cameras: { gate: { state: 'paused', fps: 0 } } });
  t.equal(occupancy(), null);
  const visits = () => events('zone_enter', 'gate').length;
  await until('every visit to end', () => visits() >= 3 && events('zone_exit', 'gate').length === visits());
  const error = 'camera gate is paused; send the resume command first';
  t.match(await command('snapshot', { camera: 'gate' }), { ok: false, error });
  for (let frame = 0; frame < 3; frame++) await rig.nextFrame('yard');
  t.equal(rig.detections('gate').length, inferred);

  const last = rig.detections('gate').at(-1).frame;
  t.match(await command('resume', { camera: 'gate' }), { ok: true, changed: ['gate'], paused: { length: 0 } });
  t.ok((await rig.nextFrame('gate')).frame > last);
  await until('the occupancy', occupancy);
  t.same(cameraStates(rig, 'gate'), ['connecting', 'streaming', 'paused', 'connecting', 'streaming']);
  t.equal((await rig.health()).cameras.gate.reconnects, 0);
});

await t.test('a switch that is flicked quickly ends as it was left', async (t) => {
  const client = await connectAsync(broker.url);
  t.teardown(() => client.endAsync());
  const replies = rig.payloads('replies/resume').length;
  for (let flick = 0; flick < 20; flick++) {
    await client.publishAsync(`steadyframe/rig/commands/${flick % 2 ? 'resume' : 'pause'}`, '{"camera":"yard"}');
    await sleep(flick);
  }
  await until('the replies', () => rig.payloads('replies/resume').length === replies + 10);
  await rig.nextFrame('yard');
  await untilState(rig, 'yard', 'streaming');
  t.notOk(cameraStates(rig, 'yard').includes('lost'));
  const frames = rig.detections('yard').map(({ frame }) => frame);
  t.same(
    frames,
    [...new Set(frames)].sort((a, b) => a - b),
    'frame numbers only rise',
  );
});

await t.test('all cameras, through a crash and a reload', async (t) => {
  t.same((await command('pause')).paused, ALL);
  t.equal(published().paused, true);
  t.not(published().state, 'failing');
  t.notOk(published().findings.some(({ cause }) => cause === 'camera_lost'));
  t.match(await command('trigger'), { ok: false, error: 'camera belt is paused; send the resume command first' });
  const inferred = rig.detections('yard').length;

  process.kill((await rig.health()).vision.pid, 'SIGKILL');
  await until('another vision process', async () => {
    const { vision, memory_mb } = await rig.health();
    return vision.restarts === 1 && memory_mb.vision;
  });
  rig.config.cameras.yard = { ...scene, rotate_deg: 90 };
  rig.config.cameras.added = scene;
  rig.config.model.min_score = 0.3;
  t.match(await rig.reload(), { status: 0 });
  t.same(await statesNow(), Array(6).fill('paused'));
  t.match(await rig.health(), { paused: true, vision: { restarts: 1 } });
  t.equal(rig.detections('yard').length, inferred);

  t.same((await command('resume')).changed, [...ALL, 'added']);
  t.equal(published().paused, false);
  t.match(await rig.nextFrame('yard'), { width: 240, height: 320 });
  await rig.nextFrame('added');
  await untilState(rig, 'belt', 'streaming');
  t.match(await command('trigger'), { ok: true });
  await untilState(rig, 'gone', 'lost');
  t.same(cameraStates(rig, 'clip'), ['connecting', 'streaming', 'ended', 'paused', 'ended'], 'a file is not replayed');
});

await t.test('a loss is told once, and its end is, whatever pauses come between', async (t) => {
  await command('pause', { camera: 'gone' });
  rig.config.cameras.gone = scene;
  t.match(await rig.reload(), { status: 0 });
  await command('resume', { camera: 'gone' });
  await until('the event', () => events('camera_restored', 'gone').length > 0);
  t.same(
    rig.payloads('events').flatMap(({ type, camera }) => (type.startsWith('camera_') ? `${type} ${camera}` : [])),
    ['camera_lost gone', 'camera_restored gone'],
  );
});

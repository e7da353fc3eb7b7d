import t from 'tap';
import { untilState } from '../support/cameras.js';
import { startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startRtspServer } from '../support/rtsp.js';
import { showsEarlyScene, showsScene } from '../support/scene.js';
import { until } from '../support/wait.js';

const TOPIC = 'steadyframe/rig/commands/trigger';
const belt = { source: 'test://', mode: 'trigger', fps: 10, timeout_s: 60 };

async function startRig(t, config) {
  const broker = await startMosquitto(t);
  const daemon = await startDaemon(t, broker, config);
  let requests = 0;
  const trigger = async (fields = {}) => {
    const id = `request-${requests++}`;
    await broker.publish(TOPIC, JSON.stringify({ request_id: id, ...fields }));
    return until('the reply', () => daemon.payloads('replies/trigger').find((reply) => reply.request_id === id));
  };
  return { broker, daemon, trigger };
}

const framesSeen = (daemon, camera) => daemon.health()?.cameras[camera].frames ?? 0;

t.jobs = 3;

t.test('one triggered camera', async (t) => {
  const { daemon, trigger } = await startRig(t, { cameras: { belt } });
  await until('a spell of idling', () => framesSeen(daemon, 'belt') > 10);
  t.same(daemon.detections('belt'), [], 'it decodes, and infers nothing');
  t.match(daemon.health(), { state: 'ok', cameras: { belt: { state: 'streaming', dropped: 0 } } }, 'idle is healthy');

  const before = framesSeen(daemon, 'belt');
  const reply = await trigger();
  t.match(reply, { ok: true, camera: 'belt', width: 640, height: 480 });
  t.ok(reply.frame >= before, 'the frame is a new one');
  t.ok(showsScene(reply, reply.frame / 10), 'the reply carries its detections');
  t.match(daemon.detections('belt'), [{ frame: reply.frame, detections: reply.detections }]);

  const burst = await Promise.all(Array.from({ length: 5 }, () => trigger({ camera: 'belt' })));
  t.ok(burst.every((each) => each.ok && each.frame > reply.frame && showsScene(each, each.frame / 10)));
  t.equal(
    daemon.detections('belt').length,
    1 + new Set(burst.map(({ frame }) => frame)).size,
    'a frame is inferred once',
  );
});

t.test('several cameras', async (t) => {
  const server = await startRtspServer(t);
  const cameras = {
    belt,
    door: { source: server.url, mode: 'trigger', timeout_s: 3 },
    yard: { source: 'test://', fps: 2 },
  };
  const { daemon, trigger } = await startRig(t, { cameras });
  await untilState(daemon, 'door', 'streaming');
  t.ok(showsEarlyScene(await trigger({ camera: 'door' })));
  for (const camera of [undefined, 'gate', 7, '__proto__']) {
    t.match(await trigger({ camera }), { ok: false, error: 'set "camera" to one of belt, door' });
  }
  t.match(await trigger({ camera: 'yard' }), { ok: false, error: /infers on every frame; set its mode to trigger/ });

  // The last frames before the silence are still in memory, and must not answer.
  server.freeze();
  const frozenAt = framesSeen(daemon, 'belt');
  await until('the last frames to drain', () => framesSeen(daemon, 'belt') > frozenAt + 15);
  t.match(await trigger({ camera: 'door' }), { ok: false, error: 'camera door is lost' }, 'lost while it waits');
  t.match(await trigger({ camera: 'door' }), { ok: false, error: 'camera door is lost' }, 'lost already');
  t.match(await trigger({ camera: 'belt' }), { ok: true });
  server.thaw();
  await untilState(daemon, 'door', 'streaming');
  t.match(await trigger({ camera: 'door' }), { ok: true });
  t.equal(daemon.detections('door').length, 2, 'refused triggers did not fire later');
});

t.test('with commands off, a trigger does nothing', async (t) => {
  const { broker, daemon } = await startRig(t, { cameras: { belt }, mqtt: { commands: false } });
  await untilState(daemon, 'belt', 'streaming');
  await broker.publish(TOPIC, '{"request_id":"a"}');
  const before = framesSeen(daemon, 'belt');
  await until('more frames', () => framesSeen(daemon, 'belt') > before + 15);
  t.same([...daemon.payloads('replies/trigger'), ...daemon.detections('belt')], []);
});

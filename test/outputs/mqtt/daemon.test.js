import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { scratchFolder, startDaemon } from '../../support/cli.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { freePort } from '../../support/ports.js';
import { preload } from '../../support/preload.js';
import { until } from '../../support/wait.js';
import { makeCa } from './certificates.js';

const SCENE = { source: 'test://', width: 320, height: 240, fps: 20 };

async function moreFrames(daemon, count) {
  const wanted = daemon.detections('gate').length + count;
  await until('more frames', () => daemon.detections('gate').length >= wanted);
  return daemon.detections('gate').at(-1);
}

t.test('a clock at 1970 is reported, detection goes on, and jumps either way lose no event', async (t) => {
  const folder = scratchFolder(t);
  const ca = makeCa(folder, 'ours');
  const broker = await startMosquitto(t, { tls: { caFile: ca.caFile, ...ca.issue('broker', 'IP:127.0.0.1') } });
  const { env, order } = preload(t, new URL('wrong-date.c', import.meta.url), 'WRONG_DATE');
  const setYear = (year) => order(String(Math.round((Date.UTC(year, 0, 2) - Date.now()) / 1000)));
  setYear(1970);
  const cameras = { gate: SCENE, absent: { source: join(folder, 'absent.mp4') } };
  const config = { cameras, state_dir: folder, mqtt: { ca_file: ca.caFile }, outbox: { max_age_h: 1 } };
  const daemon = await startDaemon(t, broker, config, env);
  await until('the warning', () => /this device's clock says 1970; set the clock/.test(daemon.stderr));
  await until('the camera', () => /gate is streaming/.test(daemon.stderr));
  // A lost camera is logged before its event is made, so only the store shows that the event has its time.
  await until('the stored event', () => readFileSync(join(folder, 'steadyframe.db-wal')).includes('camera_lost'));

  order('0');
  const event = await until('the event', () => daemon.payloads('events').find(({ type }) => type === 'camera_lost'));
  t.match(event, { seq: 1, camera: 'absent', time: /^1970/, time_trusted: false });
  t.match(await moreFrames(daemon, 1), { time_trusted: true });

  for (const year of [2099, 1970]) {
    setYear(year);
    await until(`health in ${year}`, () => daemon.health()?.time.startsWith(year));
    t.match(await moreFrames(daemon, 10), { time: new RegExp(`^${year}`), time_trusted: year > 1970 });
  }
  const uptimesMs = daemon.detections('gate').map(({ uptime_ms }) => uptime_ms);
  t.ok(uptimesMs.every((ms, index) => ms < 600_000 && ms >= (uptimesMs[index - 1] ?? 0)));
  t.strictSame(daemon.texts('status'), ['online']);
  t.match(daemon.health(), { outbox: { dropped: 0 }, vision: { restarts: 0 }, cameras: { gate: { reconnects: 0 } } });
});

t.test('frames cause no log line and no write, and every line has a journal priority', async (t) => {
  const [broker, folder] = [await startMosquitto(t), scratchFolder(t)];
  const config = { cameras: { gate: { ...SCENE, fps: 60 } }, state_dir: folder, log: { level: 'debug' } };
  const daemon = await startDaemon(t, broker, config, { JOURNAL_STREAM: '8:1234' });
  const written = () =>
    daemon.stderr + readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mtimeMs].join());
  // A baseline or a finding may be written now and then, so it is enough that some stretch has nothing.
  const quiet = until('100 frames with nothing written', async () => {
    const before = await moreFrames(daemon, 1).then(written);
    return before === (await moreFrames(daemon, 100).then(written));
  });
  await t.resolves(quiet);
  t.match(daemon.stderr, /^(<[3467]>.*\n)+$/);
});

t.test('passwords reach no log, message or stored event', async (t) => {
  const [cameraPassword, brokerPassword] = ['c@mera/secret#1', 'broker-secret'];
  const [broker, folder] = [await startMosquitto(t, { users: { rig: brokerPassword } }), scratchFolder(t)];
  const daemon = await startDaemon(t, broker, {
    cameras: { gate: { source: `rtsp://admin:${encodeURIComponent(cameraPassword)}@127.0.0.1:${await freePort()}/` } },
    mqtt: { url: `mqtt://rig:${brokerPassword}@127.0.0.1:${broker.port}` },
    state_dir: folder,
    log: { level: 'debug' },
  });
  await until('the finding', () => daemon.payloads('events').some(({ type }) => type === 'finding_raised'));
  const stored = readFileSync(join(folder, 'steadyframe.db-wal'), 'latin1');
  t.match(stored, 'camera_lost');
  t.notMatch([daemon.stderr, stored, ...daemon.subscriber.messages.map(({ text }) => text)].join(), 'secret');
});

t.test("a camera's retained topics are cleared once the daemon starts without it", async (t) => {
  const broker = await startMosquitto(t);
  await broker.publish('steadyframe/rig/cameras/old/status', 'streaming', { retain: true });
  await broker.publish('steadyframe/rig/cameras/old/counts', '{}', { retain: true });
  const daemon = await startDaemon(t, broker, { cameras: { gate: SCENE } });
  await moreFrames(daemon, 1);
  t.strictSame(daemon.texts('cameras/old/status'), ['streaming', '']);
  t.strictSame(daemon.texts('cameras/old/counts'), ['{}', '']);
  t.notOk(daemon.texts('cameras/gate/status').includes(''));
});

import { spawn } from 'node:child_process';
import t from 'tap';
import { startMosquitto } from '../../support/mosquitto.js';
import { until } from '../../support/wait.js';
import { connectDevice, makeDevice, ROOT, received } from './device.js';

const texts = (messages) => messages.map(({ text }) => text);

t.test('status is online, then offline after a stop, and retained', async (t) => {
  const broker = await startMosquitto(t);
  const live = await broker.subscribe(`${ROOT}/status`);
  const { connection, lines } = await connectDevice(t, { url: broker.url });
  t.match(await received(await broker.subscribe(`${ROOT}/status`), 1), [{ text: 'online', retained: true, qos: 1 }]);

  await connection.stop();
  t.notOk(connection.connected);
  t.match(await received(await broker.subscribe(`${ROOT}/status`), 1), [{ text: 'offline', retained: true, qos: 1 }]);
  await broker.publish(`${ROOT}/status`, 'end');
  t.strictSame(texts(await received(live, 3)), ['online', 'offline', 'end'], 'the will is not sent as well');
  t.match(broker.log.join('\n'), ' as steadyframe-dock ');
  t.strictSame(lines.warn, []);
});

t.test('live messages arrive whole, at each size where the length field grows', async (t) => {
  const broker = await startMosquitto(t);
  const topic = 'entrée';
  const subscriber = await broker.subscribe(`${ROOT}/${topic}`);
  const { connection } = await connectDevice(t, { url: broker.url });
  const overhead = 2 + Buffer.byteLength(`${ROOT}/${topic}`);
  const payloads = ['', '人 🚗', ...[127, 128, 16_383, 16_384].map((bytes) => 'x'.repeat(bytes - overhead))];
  for (const payload of payloads) connection.send(topic, payload);
  t.strictSame(texts(await received(subscriber, payloads.length)), payloads);
});

t.test('the will turns status offline when the process is killed', async (t) => {
  const broker = await startMosquitto(t);
  const status = await broker.subscribe(`${ROOT}/status`);
  const program = `
    import { connectDevice } from '${new URL('device.js', import.meta.url)}';
    await connectDevice({ teardown() {} }, { url: '${broker.url}' });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', program], { stdio: 'ignore', env: {} });
  t.teardown(() => child.kill('SIGKILL'));
  await received(status, 1);
  child.kill('SIGKILL');
  t.strictSame(texts(await received(status, 2)), ['online', 'offline']);
  t.match(await received(await broker.subscribe(`${ROOT}/status`), 1), [{ text: 'offline', retained: true }]);
});

t.test('an unreachable broker is reported, and connected to when it starts', async (t) => {
  const broker = await startMosquitto(t);
  await broker.stop();
  const { connection, lines } = makeDevice(t, { url: broker.url });
  connection.start();
  await until('a warning', () => lines.warn.length);
  t.notOk(connection.connected);
  await broker.start();
  await until('the connection', () => connection.connected);
  t.strictSame(lines.warn, [
    `cannot connect to the MQTT broker at ${broker.url}: nothing is listening there; start the broker, or correct mqtt.url (retrying in the background)`,
  ]);
});

t.test('stop ends whatever the broker does', async (t) => {
  const broker = await startMosquitto(t);
  const status = await broker.subscribe(`${ROOT}/status`);
  const connected = await connectDevice(t, { url: broker.url });
  broker.signal('SIGSTOP');
  const dialling = makeDevice(t, { url: broker.url, topic_prefix: 'other' });
  dialling.connection.start();

  await Promise.all([connected.connection.stop(), dialling.connection.stop(), makeDevice(t, {}).connection.stop()]);
  t.notOk(connected.connection.connected);
  broker.signal('SIGCONT');
  t.equal((await received(status, 2))[1].text, 'offline');
});

t.test('a broker that falls silent is given up after the keep-alive', async (t) => {
  const broker = await startMosquitto(t);
  const { connection, lines } = await connectDevice(t, { url: broker.url, keepalive_s: 1 });
  broker.signal('SIGSTOP');
  await until('a warning', () => lines.warn.length);
  t.match(lines.warn[0], /lost the connection .*Keepalive timeout/);
  broker.signal('SIGCONT');
  t.ok(await until('the connection', () => connection.connected));
});

t.test('two devices with one id are warned', async (t) => {
  const broker = await startMosquitto(t);
  const { lines } = await connectDevice(t, { url: broker.url });
  makeDevice(t, { url: broker.url }).connection.start();
  await until('three warnings', () => lines.warn.length >= 3);
  t.match(lines.warn[2], 'no other device has the same device_id');
});

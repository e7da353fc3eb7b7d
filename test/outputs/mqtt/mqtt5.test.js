import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { generate, parser } from 'mqtt-packet';
import t from 'tap';
import { startEmbeddedBroker } from '../../../dist/cli/demo/embedded-broker.js';
import { MAX_INCOMING_BYTES } from '../../../dist/outputs/mqtt/session.js';
import { startEventDevice } from '../../store/rig.js';
import { scratchFolder } from '../../support/cli.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { until } from '../../support/wait.js';
import { connectDevice, makeDevice, ROOT, received } from './device.js';

const V5 = { protocolVersion: 5 };

async function firstWarning(t, settings) {
  const { connection, lines } = makeDevice(t, { protocol: 5, ...settings });
  connection.start();
  await until('a warning', () => lines.warn.length);
  await connection.stop();
  return lines.warn[0];
}

/** A stand-in, for what Mosquitto 2.0.11 does not do: it answers a CONNECT with `packets`, and nothing else. */
async function scriptedBroker(t, ...packets) {
  const heard = [];
  const server = createServer((socket) => {
    const reader = parser(V5).on('packet', (packet) => {
      heard.push(packet);
      if (packet.cmd === 'connect') socket.write(Buffer.concat(packets.map((each) => generate(each, V5))));
    });
    socket.on('data', (bytes) => reader.parse(bytes)).on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void server.close());
  return { url: `mqtt://127.0.0.1:${server.address().port}`, heard };
}

t.test('every kind of topic works under MQTT 5, with a broker that takes one message at a time', async (t) => {
  const broker = await startMosquitto(t, { config: ['max_inflight_messages 1'] });
  const { messages } = await broker.subscribe('steadyframe/dock/#');
  const device = await startEventDevice(t, { url: broker.url, protocol: 5 });
  for (let number = 0; number < 50; number++) device.bus.publishEvent({ type: 'line_cross', number });
  await until('the connection', () => device.connection.connected);
  device.publishFrame(2);
  await until('the events', () => device.counters().waiting === 0);
  await device.stop();
  await until('offline', () => messages.at(-1).text === 'offline');

  const on = (topic) => messages.filter((message) => message.topic === `steadyframe/dock/${topic}`);
  t.match(broker.log.join('\n'), /as steadyframe-dock \(p5/);
  t.strictSame(
    on('events').map(({ json }) => json.number),
    [...Array(50).keys()],
  );
  t.equal(on('cameras/gate/detections')[0].json.detections.length, 2);
  t.strictSame([on('status').length, device.lines.warn], [2, []]);
});

t.test("the broker's receive maximum bounds what is unacknowledged", async (t) => {
  const { url, heard } = await scriptedBroker(t, { cmd: 'connack', reasonCode: 0, properties: { receiveMaximum: 3 } });
  const { connection, publisher } = makeDevice(t, { url, protocol: 5 });
  for (let camera = 0; camera < 10; camera++) publisher.cameraStatus(`cam${camera}`, 'streaming');
  connection.start();
  await until('a live message', () => connection.send('last', ''));
  await until('its arrival', () => heard.at(-1)?.topic === `${ROOT}/last`);
  t.equal(heard.filter(({ cmd, qos }) => cmd === 'publish' && qos === 1).length, 3);
});

t.test('what is over the maximum packet size is dropped and counted, and blocks nothing', async (t) => {
  const broker = await startMosquitto(t, { config: ['max_packet_size 1000'] });
  const subscriber = await broker.subscribe('steadyframe/dock/events');
  const device = await startEventDevice(t, { url: broker.url, protocol: 5 });
  await until('the connection', () => device.connection.connected);
  for (const size of [1, 2000, 2]) device.bus.publishEvent({ type: 'line_cross', size, label: 'x'.repeat(size) });
  for (const boxes of [1, 100, 100]) device.publishFrame(boxes);
  device.publisher.health({ text: 'x'.repeat(2000) });

  t.match(await received(subscriber, 2), [{ json: { size: 1 } }, { json: { size: 2 } }]);
  await until('an empty outbox', () => device.counters().waiting === 0);
  t.equal(device.counters().dropped, 1);
  t.match(device.publisher.counters(), { connected: true, dropped_detections: 2, dropped_states: 1 });
  t.match(device.lines.warn, [
    /detections: it is over the maximum packet size/,
    /health: it is over/,
    /events: it is over/,
  ]);
  t.equal(device.lines.warn.length, 3, 'once for each topic');
});

t.test('events that the access list refuses are kept, and are sent once it allows them', async (t) => {
  const aclFile = join(scratchFolder(t), 'acl');
  const allow = (...topics) =>
    writeFileSync(aclFile, topics.map((topic) => `topic steadyframe/dock/${topic}\n`).join(''));
  allow('status', 'cameras/#');
  const broker = await startMosquitto(t, { config: [`acl_file ${aclFile}`] });
  const subscriber = await broker.subscribe('steadyframe/dock/events');
  const device = await startEventDevice(t, { url: broker.url, protocol: 5 });
  const ids = [1, 2, 3].map(() => device.bus.publishEvent({ type: 'line_cross' }));
  await until('a warning', () => device.lines.warn.length);
  t.match(device.lines.warn, [/events: not authorised; allow it/]);
  t.match(device.counters(), { waiting: 3, dropped: 0 });

  allow('#');
  broker.signal('SIGHUP');
  t.strictSame((await received(subscriber, 3)).map(({ json }) => json.id).sort(), ids);
});

t.test(
  'a retained command is ignored even when it arrives live, and the broker does not send a huge one',
  async (t) => {
    const broker = await startMosquitto(t);
    const replies = await broker.subscribe(`${ROOT}/replies/#`);
    const { commands } = await connectDevice(
      t,
      { url: broker.url, protocol: 5 },
      { handlers: { ping: async () => ({}) } },
    );
    await broker.publish(`${ROOT}/commands/ping`, '{"request_id":1}', { retain: true });
    await broker.publish(`${ROOT}/commands/ping`, 'x'.repeat(MAX_INCOMING_BYTES));
    await broker.publish(`${ROOT}/commands/ping`, '{"request_id":2}');
    t.match(await received(replies, 1), [{ json: { request_id: 2, ok: true } }]);
    t.match(commands.counters(), { accepted: 1, ignored_retained: 1, refused_invalid: 0 });
  },
);

t.test('refusals under MQTT 5 are explained', async (t) => {
  const guarded = await startMosquitto(t, { users: { cam: 'right' } });
  t.match(await firstWarning(t, { url: guarded.url, username: 'cam', password: 'wrong' }), 'user name or password');
  const withoutRetain = await startMosquitto(t, { config: ['retain_available false'] });
  t.match(await firstWarning(t, { url: withoutRetain.url }), 'does not offer retained messages');
  const older = await startEmbeddedBroker();
  t.teardown(() => older.close());
  t.match(await firstWarning(t, { url: older.url }), 'set mqtt.protocol to auto');
});

t.test('a takeover that the broker announces is reported at once', async (t) => {
  const { url } = await scriptedBroker(t, { cmd: 'connack', reasonCode: 0 }, { cmd: 'disconnect', reasonCode: 142 });
  t.match(await firstWarning(t, { url }), 'another device connected with the same device_id');
});

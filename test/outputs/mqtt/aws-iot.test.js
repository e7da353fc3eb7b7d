import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { scratchFolder, startDaemon } from '../../support/cli.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { until } from '../../support/wait.js';
import { makeCa } from './certificates.js';
import { startProxy } from './proxy.js';

const ENDPOINT = 'example-ats.iot.eu-west-1.amazonaws.com';
const NAMES = ['a', 'b', 'c', 'd'];
const FAST = { source: 'test://', width: 160, height: 120, fps: 40 };
const NOISE = 'gst://videotestsrc pattern=snow is-live=true ! video/x-raw,width=960,height=720,framerate=2/1';

/** A daemon whose broker is called `host`, and is really Mosquitto on loopback behind a proxy that records publishes. */
async function startBehindProxy(t, host, cameras) {
  const ca = makeCa(scratchFolder(t), 'ca');
  const [server, device] = [ca.issue('server', `DNS:${host}`), ca.issue('device')];
  const broker = await startMosquitto(t);
  const seen = { publishes: [], alpn: null };
  const record = (packet, socket) => {
    seen.alpn = socket.alpnProtocol;
    // AWS IoT does not pass on the retain flag to those who are subscribed already.
    for (const subscription of packet.subscriptions ?? []) subscription.rap = false;
    if (packet.cmd === 'publish') seen.publishes.push(packet);
    return true;
  };
  const proxy = await startProxy(t, broker, record, {
    cert: readFileSync(server.certFile),
    key: readFileSync(server.keyFile),
    ALPNProtocols: ['x-amzn-mqtt-ca', 'mqtt'],
  });
  const mqtt = { url: `mqtts://${host}:443`, ca_file: ca.caFile, cert_file: device.certFile, key_file: device.keyFile };
  const daemon = await startDaemon(
    t,
    broker,
    { cameras, mqtt, model: { path: 'test-scene', threads: 1 } },
    { NODE_OPTIONS: `--import=${new URL('redirect-tls.js', import.meta.url)}`, REDIRECT_TLS_PORT: proxy.port },
  );
  await until('frames', () => Object.keys(cameras).every((name) => daemon.detections(name).length));
  const ask = async (command, payload, options) => {
    const before = daemon.payloads(`replies/${command}`).length;
    await broker.publish(`steadyframe/rig/commands/${command}`, payload, options);
    return until('the reply', () => daemon.payloads(`replies/${command}`)[before]);
  };
  return { daemon, seen, ask };
}

t.test('a daemon keeps to the limits of AWS IoT', async (t) => {
  const cameras = { ...Object.fromEntries(NAMES.map((name) => [name, FAST])), noise: { source: NOISE } };
  const { daemon, seen, ask } = await startBehindProxy(t, ENDPOINT, cameras);
  t.equal(seen.alpn, 'x-amzn-mqtt-ca');

  const snapshot = await ask('snapshot', '{"camera":"noise"}');
  t.ok(snapshot.ok && snapshot.bytes <= 128 * 1024, `a snapshot is scaled down to fit: ${snapshot.bytes} bytes`);

  await until('more frames', () => NAMES.every((name) => daemon.detections(name).length >= 40));
  for (const name of NAMES) {
    const frames = daemon.detections(name).slice(-20);
    const spanMs = frames.at(-1).uptime_ms - frames[0].uptime_ms;
    t.ok(spanMs >= 18 * 100, `camera ${name} is thinned to its share of 10 a second`);
  }

  // The daemon's own clock tells when these were made, however late the proxy gets to read them.
  const topic = 'steadyframe/rig/health';
  const healths = () =>
    seen.publishes.filter((packet) => packet.topic === topic).map(({ payload }) => JSON.parse(payload));
  const before = healths().length;
  for (let count = 0; count < 6; count++)
    await ask('set_paused', JSON.stringify({ camera: 'a', paused: count % 2 === 0 }));
  await until('health', () => healths().length >= before + 3);
  const [first, , third] = healths().slice(before);
  t.ok(third.uptime_ms - first.uptime_ms >= 1000, 'a retained topic changes once a second at most');
  await until('the last state', () => daemon.texts('cameras/a/status').at(-1) === 'streaming');

  t.match(await ask('pause', '', { retain: true }), { ok: false, error: /send \{\}/ }, 'a clearing does not run');

  daemon.child.kill('SIGTERM');
  await daemon.ended;
  await until('offline', () => daemon.texts('status').at(-1) === 'offline');
});

t.test("another broker on port 443 gets none of AWS IoT's limits", async (t) => {
  const { seen, ask } = await startBehindProxy(t, `${ENDPOINT}.example`, { noise: { source: NOISE } });
  t.equal(seen.alpn, false);
  t.ok((await ask('snapshot', '{}')).bytes > 128 * 1024);
});

t.test('AWS IoT endpoints are recognised by their host names', async (t) => {
  const { alpnProtocols, isAwsIot } = await import('../../../dist/outputs/mqtt/aws-iot.js');
  const hosts = {
    [ENDPOINT.toUpperCase()]: true,
    'example.ats.iot.cn-north-1.amazonaws.com.cn': true,
    'data.iot-fips.us-gov-west-1.amazonaws.com': true,
    'example-ats.iot.eu-west-1.api.aws': true,
    'b-1.mq.eu-west-1.amazonaws.com': false,
    'ec2-1-2-3-4.eu-west-1.compute.amazonaws.com': false,
    'iot.example.com': false,
  };
  for (const [host, expected] of Object.entries(hosts)) t.equal(isAwsIot(`mqtts://${host}`), expected, host);
  t.strictSame(alpnProtocols({ url: `mqtts://${ENDPOINT}:443` }), ['mqtt'], 'a login without a certificate');
  t.equal(alpnProtocols({ url: `mqtts://${ENDPOINT}:8883`, cert: 'pem' }), undefined);
  t.equal(alpnProtocols({ url: `wss://${ENDPOINT}:443/mqtt` }), undefined);
});

t.test('no second exceeds the quotas, and detections leave room for events', async (t) => {
  const { AwsRateLimiter } = await import('../../../dist/outputs/mqtt/aws-iot.js');
  const step = fc.record({
    gapMs: fc.nat(8),
    topic: fc.constantFrom('a', 'b', 'c'),
    bytes: fc.oneof({ weight: 50, arbitrary: fc.nat(999) }, fc.nat(128_000)),
    qos: fc.constantFrom(0, 1),
    retain: fc.nat(9).map((number) => number === 0),
  });
  const property = fc.property(fc.array(step, { minLength: 600, maxLength: 700 }), (steps) => {
    const limiter = new AwsRateLimiter();
    const sent = [];
    let atMs = 0;
    for (const { gapMs, ...publish } of steps) {
      atMs += gapMs;
      if (limiter.take(publish, atMs) > 0) continue;
      sent.push({ ...publish, atMs });
      const second = sent.filter((one) => one.atMs >= atMs - 1000);
      const retained = second.filter(({ retain }) => retain).map(({ topic }) => topic);
      assert.ok(second.length <= 100 && second.reduce((sum, { bytes }) => sum + bytes, 0) <= 512 * 1024);
      assert.equal(new Set(retained).size, retained.length);
    }
    assert.ok(sent.length >= 50);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 20 }));

  const limiter = new AwsRateLimiter();
  const sendAll = (qos) =>
    Array(200)
      .fill()
      .filter(() => !limiter.take({ topic: 'a', bytes: 9, qos, retain: false }, 0));
  t.strictSame([sendAll(0).length, sendAll(1).length], [70, 30]);
});

// The trials that bench/ runs at full size, and the tests in small.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { scratchFolder } from '../../support/cli.js';
import { EventChecker, startWriter } from '../../support/event-checker.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { startSimulatedDevice } from '../../support/simulated-device.js';
import { until } from '../../support/wait.js';

const SILENT = { error() {}, warn() {}, info() {}, debug() {} };
const PATIENCE_MS = 120_000;

/** Seeded moments, each a count of stored events and a share from 0 to 1, in rising order of the count. */
function moments(count, events, seed) {
  const moment = fc.record({ after: fc.nat(events - 1), share: fc.nat(1000).map((part) => part / 1000) });
  return fc.sample(fc.noBias(moment), { seed, numRuns: count }).sort((a, b) => a.after - b.after);
}

/** A writer makes `events` while it is killed and the broker restarted at random. Returns the checker's verdict. */
export async function lossTrial(t, { events, outages, kills, seed, protocol = '3.1.1', longestOutageMs = 2000 }) {
  const broker = await startMosquitto(t, { persistent: true });
  const checker = new EventChecker();
  await checker.subscribe(t, broker.url);
  const flags = { url: broker.url, protocol, 'state-dir': scratchFolder(t) };
  const start = () => startWriter(t, checker, { ...flags, count: events - checker.stored.size });
  const reached = (count) => until(`${count} stored events`, () => checker.stored.size >= count, PATIENCE_MS);

  async function killWriter() {
    let writer = start();
    for (const [index, { after, share }] of moments(kills, events, seed).entries()) {
      // Every fifth run ends early, while it opens the database or begins to replay.
      if (index % 5 === 4) await sleep(200 + share * 500);
      else await reached(after).then(() => sleep(share * 20));
      await writer.kill();
      writer = start();
    }
  }

  async function restartBroker() {
    for (const [index, { after, share }] of moments(outages, events, seed + 1).entries()) {
      await reached(after);
      // Frozen first, it dies with events in its socket that it never read.
      if (index % 2 === 1) broker.signal('SIGSTOP');
      await sleep(100);
      await broker.shutDown();
      await sleep(share * longestOutageMs);
      await broker.start();
    }
  }

  await Promise.all([killWriter(), restartBroker()]);
  await reached(events);
  checker.state = null;
  await until('an empty outbox', () => checker.state?.waiting === 0, PATIENCE_MS);
  // Giving up here is no error: the verdict then says how many are missing.
  await until('the last events', () => checker.missing().length === 0, 30_000).catch(() => {});
  return { ...checker.verdict(), dropped: checker.state.dropped };
}

/** Starts a broker for `connect` to use. Then makes it `unreachable`, or `stalled`: running but not reading. */
export async function withBadBroker(t, fault, connect) {
  const broker = await startMosquitto(t);
  const device = await connect(broker);
  if (fault === 'unreachable') await broker.stop();
  else broker.signal('SIGSTOP');
  return device;
}

/** Kills and restarts a broker under `count` devices. Returns their reconnect times and what the broker retains. */
export async function fleetTrial(t, { count, outageMs }) {
  const broker = await startMosquitto(t);
  const devices = Array.from({ length: count }, (_, index) =>
    startSimulatedDevice({ deviceId: `device-${index}`, mqtt: { url: broker.url }, log: SILENT }),
  );
  for (const { publisher } of devices) publisher.health({ state: 'ok' });
  const frames = setInterval(() => {
    for (const device of devices) device.publishFrame(3);
  }, 200);
  t.teardown(() => {
    clearInterval(frames);
    return Promise.all(devices.map(({ connection }) => connection.stop()));
  });
  const all = (connected) => devices.every(({ connection }) => connection.connected === connected);
  await until('every device', () => all(true));

  await broker.stop();
  await until('the loss', () => all(false));
  await sleep(outageMs);
  const backAfterMs = [];
  const restartedMs = performance.now();
  for (const { connection } of devices)
    connection.once('connect', () => backAfterMs.push(performance.now() - restartedMs));
  await broker.start();
  await until('every device again', () => all(true));

  const { messages } = await broker.subscribe('steadyframe/#');
  const devicesWith = (ending, holds) =>
    new Set(messages.filter((message) => ending.test(message.topic) && holds(message)).map(({ topic }) => topic)).size;
  const retained = () => ({
    online: devicesWith(/device-\d+\/status$/, ({ text }) => text === 'online'),
    health: devicesWith(/\/health$/, ({ json }) => json.state === 'ok'),
    streaming: devicesWith(/gate\/status$/, ({ text }) => text === 'streaming'),
    detections: devicesWith(/\/detections$/, () => true),
  });
  await until('every topic', () => Object.values(retained()).every((seen) => seen === count), 20_000).catch(() => {});
  return { ...retained(), backAfterMs };
}

import t from 'tap';
import { scratchFolder } from '../support/cli.js';
import { EventChecker, NO_FAULTS, startWriter } from '../support/event-checker.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';
import { faultyDisk } from './faulty-disk.js';

async function setUp(t, flags = {}) {
  const [broker, disk, checker] = [await startMosquitto(t, { persistent: true }), faultyDisk(t), new EventChecker()];
  await checker.subscribe(t, broker.url);
  const all = { url: broker.url, 'state-dir': scratchFolder(t), 'per-s': 50, 'frames-per-s': 30, ...flags };
  const writer = startWriter(t, checker, all, { env: disk.env });
  const more = (what, count) => {
    const before = count();
    return until(`more ${what}`, () => count() >= before + 10);
  };
  await until('its first report', () => checker.state);
  await more('events', () => checker.arrived.size);
  return { broker, disk, checker, writer, more };
}

t.jobs = 3;

for (const [code, kind] of [
  ['ENOSPC', 'full'],
  ['EIO', 'failing'],
]) {
  t.test(`writes that fail with ${code} during an outage lose nothing, and keep the order`, async (t) => {
    const { broker, disk, checker, more } = await setUp(t);
    await broker.shutDown();
    await more('stored events', () => checker.stored.size);
    disk.fail(code);
    await until('the fault', () => checker.state.fault === kind);
    await more('events in memory', () => checker.state.in_memory);

    await broker.start();
    const { made } = checker.state;
    await until('the events from disk and memory', () => checker.arrived.size > made);
    t.equal(checker.state.fault, kind);

    disk.recover();
    await until('the recovery', () => checker.state.fault === null);
    await more('stored events', () => checker.stored.size);
    const recovered = checker.state.made;
    await until('those too', () => checker.arrived.size > recovered);
    t.strictSame({ ...checker.verdict().faults, missing: checker.state.dropped }, NO_FAULTS);
  });
}

t.test('a disk that hangs holds up no detection, and events only until the stall is detected', async (t) => {
  const { broker, disk, checker, writer, more } = await setUp(t, { 'stalled-after-ms': 1500 });
  const { messages } = await broker.subscribe('steadyframe/writer/cameras/gate/detections');
  disk.hang();
  await until('the fault', () => checker.state.fault === 'stalled');
  await more('detections', () => messages.length);
  await more('events', () => checker.arrived.size);

  disk.recover();
  await until('the recovery', () => checker.state.fault === null);
  await more('events', () => checker.arrived.size);
  t.strictSame({ ...checker.verdict().faults, missing: checker.state.dropped }, NO_FAULTS);
  t.match(writer.log.join('\n'), /has not responded.*\n.*working again/);
});

t.test('no event is sent, or reported as stored, before its sync has ended', async (t) => {
  const { disk, checker, more } = await setUp(t, { 'stalled-after-ms': 600_000 });
  disk.hang();
  await until('events that wait for the disk', () => checker.state.in_memory >= 20);
  const { made } = checker.state;
  for (let round = 0; round < 3; round++) await more('events', () => checker.state.made);
  t.ok(checker.arrived.size < made + 10 && checker.stored.size < made + 10);
});

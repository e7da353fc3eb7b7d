// A simulated device that makes events through the daemon's own store and MQTT code, until it is killed:
//   node event-writer.js --url mqtt://HOST:PORT --state-dir FOLDER [--count N] [--per-s N] [--frames-per-s N]
// It prints `stored ID` once an event is on the disk, and `state JSON` five times a second.
// event-checker.js reads those lines, and judges what reaches the broker.
import { parseArgs } from 'node:util';
import { keepHeapSmall } from '../../dist/common/heap.js';
import { createLog } from '../../dist/common/log/logger.js';
import { Redactor } from '../../dist/common/log/redactor.js';
import { monotonicMs } from '../../dist/common/time.js';
import { CROSSING, startSimulatedDevice } from './simulated-device.js';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values: flags } = parseArgs({
  options: {
    url: text(),
    protocol: text('3.1.1'),
    'state-dir': text(),
    'device-id': text('writer'),
    count: text('Infinity'),
    'per-s': text('200'),
    'frames-per-s': text('0'),
    boxes: text('10'),
    'max-mb': text('64'),
    'stalled-after-ms': text('10000'),
  },
});

/** Calls `action` with each moment that has come due, so a stall of this process shows as lateness. */
function repeat(perS, count, action) {
  const beganMs = monotonicMs();
  const dueMs = (index) => beganMs + (index * 1000) / perS;
  let done = 0;
  const step = () => {
    // A starved process must not catch up in one turn, which would overflow the outbox's memory.
    const last = Math.min(count, done + 100);
    while (done < last && dueMs(done) <= monotonicMs()) action(dueMs(done++));
    if (done < count) setTimeout(step, dueMs(done) - monotonicMs());
  };
  if (perS > 0) step();
}

keepHeapSmall();
const device = startSimulatedDevice({
  deviceId: flags['device-id'],
  mqtt: { url: flags.url, protocol: flags.protocol === '5' ? 5 : '3.1.1', keepalive_s: 600 },
  log: createLog({ level: 'info', redactor: new Redactor() }),
});
const { store, bus } = device.startEvents({
  stateDir: flags['state-dir'],
  outbox: { max_mb: Number(flags['max-mb']) },
  stalledAfterMs: Number(flags['stalled-after-ms']),
});
await store.opened;

let made = 0;
repeat(Number(flags['per-s']), Number(flags.count), () => {
  const id = bus.publishEvent({ type: 'line_cross', ...CROSSING });
  made++;
  if (!store.fault) void store.flush().then((stored) => stored && console.log(`stored ${id}`));
});
repeat(Number(flags['frames-per-s']), Number.POSITIVE_INFINITY, (dueMs) =>
  device.publishFrame(Number(flags.boxes), dueMs),
);
setInterval(() => {
  // Only with node --expose-gc, where what is held is the question.
  globalThis.gc?.();
  const { rss, heapUsed, external } = process.memoryUsage();
  const state = {
    made,
    ...store.outbox.counters(),
    ...device.publisher.counters(),
    fault: store.fault?.kind ?? null,
    rss_mb: rss / 2 ** 20,
    held_mb: (heapUsed + external) / 2 ** 20,
  };
  device.publisher.health(state);
  console.log(`state ${JSON.stringify(state)}`);
}, 200);

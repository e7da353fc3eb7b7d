// How late detections reach a subscriber while events are stored on a simulated slow card, and while a backlog is
// replayed: node bench/slow-disk.js [SECONDS]
import { setTimeout as sleep } from 'node:timers/promises';
import { connectAsync } from 'mqtt';
import { monotonicMs } from '../dist/common/time.js';
import { fillOutbox } from '../test/outputs/mqtt/trials.js';
import { faultyDisk } from '../test/store/faulty-disk.js';
import { scratchFolder } from '../test/support/cli.js';
import { EventChecker, startWriter } from '../test/support/event-checker.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const seconds = Number(process.argv[2] ?? 20);

/** For comparison: the same store, with SQLite on the daemon's own thread. */
const SAME_THREAD = `
  import { DiskThread } from '${new URL('../dist/store/disk-thread.js', import.meta.url)}';
  import { Keeper } from '${new URL('../dist/store/database-owner.js', import.meta.url)}';
  let keeper;
  DiskThread.prototype.ask = async function (request) {
    keeper ??= new Keeper(this.file, { bootId: null, monotonicMs: () => Number(process.hrtime.bigint()) / 1e6 });
    await new Promise(setImmediate);
    return keeper.handle(request);
  };`;

const CASES = [
  { name: 'no events', eventsPerS: 0 },
  { name: '2 events a second', eventsPerS: 2 },
  { name: '2 events a second, 250 ms a sync', eventsPerS: 2, syncMs: 250 },
  { name: 'the same, with SQLite on the main thread', eventsPerS: 2, syncMs: 250, sameThread: true },
  { name: '200 events a second, 250 ms a sync', eventsPerS: 200, syncMs: 250 },
  { name: 'replaying a backlog', eventsPerS: 0, backlog: 1000 * seconds },
];

async function measure(t, { name, eventsPerS, syncMs = 0, sameThread, backlog }) {
  const [broker, disk, checker] = [await startMosquitto(t), faultyDisk(t), new EventChecker()];
  const flags = { url: broker.url, 'state-dir': scratchFolder(t) };
  if (backlog) await fillOutbox(t, broker, flags, backlog);
  const nodeFlags = sameThread ? ['--import', `data:text/javascript,${encodeURIComponent(SAME_THREAD)}`] : [];
  startWriter(t, checker, { ...flags, 'per-s': eventsPerS, 'frames-per-s': 30 }, { env: disk.env, nodeFlags });
  await until('the connection', () => checker.state?.connected);
  disk.slow(syncMs);
  await sleep(2000);

  const lateMs = [];
  const subscriber = await connectAsync(broker.url);
  t.teardown(() => subscriber.endAsync(true));
  subscriber.on('message', (_, payload) => lateMs.push(monotonicMs() - JSON.parse(payload).sent_ms));
  await subscriber.subscribeAsync('steadyframe/writer/cameras/gate/detections');
  const sent = () => checker.state.made - checker.state.waiting;
  const sentBefore = sent();
  await sleep(seconds * 1000);

  lateMs.sort((a, b) => a - b);
  const [p50, p99] = [0.5, 0.99].map((share) => lateMs[Math.floor(share * lateMs.length)].toFixed(1));
  const rate = Math.round((sent() - sentBefore) / seconds);
  console.log(
    `${name}: ${lateMs.length} frames, late by p50 ${p50} ms, p99 ${p99} ms; ${rate} events a second went out`,
  );
}

for (const each of CASES) await runScript((t) => measure(t, each));

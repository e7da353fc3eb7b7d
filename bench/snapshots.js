// What snapshots cost the real daemon: node bench/snapshots.js [--count 50] [--rounds 3] [--hz 5]
// A photo with a camera's noise, at 1080p. CPU time and memory hold on a busy machine; latency needs a quiet one.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connectAsync } from 'mqtt';
import { packagePath } from '../dist/common/package.js';
import { median } from '../dist/common/statistics.js';
import { scratchFolder, startCli } from '../test/support/cli.js';
import { gstLaunch } from '../test/support/clips.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const ROOT = 'steadyframe/bench';
const KINDS = {
  none: null,
  plain: {},
  annotated: { annotated: true },
  'annotated, 640 wide': { annotated: true, max_width: 640 },
};

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { count: text('50'), rounds: text('3'), hz: text('5') } });
const [count, rounds, hz] = [values.count, values.rounds, values.hz].map(Number);
if (![count, rounds, hz].every((value) => value >= 1)) {
  console.error('--count, --rounds and --hz need numbers from 1 up');
  process.exit(2);
}

async function noisyPhoto(t) {
  const file = join(scratchFolder(t), 'photo.jpg');
  const size = 'video/x-raw,format=AYUV,width=1920,height=1080,pixel-aspect-ratio=1/1';
  await gstLaunch(
    'compositor name=both sink_1::alpha=0.06 ! videoconvert ! video/x-raw,format=I420 ! jpegenc quality=98 ! filesink',
    [`location=${file}`, 'filesrc', `location=${packagePath('assets/check-photo.jpg')}`],
    `! jpegdec ! videoconvert ! videoscale add-borders=false ! ${size} ! both.sink_0`,
    `videotestsrc pattern=snow num-buffers=1 ! ${size} ! both.sink_1`,
  );
  return file;
}

function snapshotThreadMs(pid) {
  const read = (id, file) => readFileSync(`/proc/${pid}/task/${id}/${file}`, 'utf8');
  const id = readdirSync(`/proc/${pid}/task`).find((each) => read(each, 'comm') === 'snapshots\n');
  return id ? Number.parseInt(read(id, 'schedstat'), 10) / 1e6 : 0;
}

function peakMb(pid) {
  return Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
}

await runScript(async (t) => {
  const broker = await startMosquitto(t);
  const file = join(scratchFolder(t), 'config.json');
  const config = {
    device_id: 'bench',
    model: { path: 'test-scene', threads: 1 },
    cameras: { gate: { source: await noisyPhoto(t), fps: 15, timeout_s: 60 } },
    latency: { wake: 'off' },
    mqtt: { url: broker.url },
    http: { listen: 'off' },
    health: { interval_s: 1 },
  };
  writeFileSync(file, JSON.stringify(config));
  const client = await connectAsync(broker.url);
  t.teardown(() => client.endAsync());
  let [totalsMs, health, onReply] = [[], null, null];
  client.on('message', (topic, payload) => {
    if (topic.endsWith('/detections')) totalsMs.push(JSON.parse(payload).latency_ms.total);
    else if (topic.endsWith('/health')) health = JSON.parse(payload);
    else onReply(JSON.parse(payload));
  });
  await client.subscribeAsync(['cameras/gate/detections', 'health', 'replies/+'].map((topic) => `${ROOT}/${topic}`));
  const { child } = startCli(t, ['run', '--config', file]);
  await until('the warm-up', () => totalsMs.length > 100, 300_000);
  const { pid } = health.vision;
  const tellPeaks = (when) => console.log(`peak MB ${when}: daemon ${peakMb(child.pid)}, vision ${peakMb(pid)}`);

  const ask = async (request) => {
    const reply = await new Promise((resolve) => {
      onReply = resolve;
      client.publish(`${ROOT}/commands/snapshot`, JSON.stringify(request));
    });
    if (!reply.ok) throw new Error(reply.error);
    return reply.bytes;
  };
  const figures = new Map(Object.keys(KINDS).map((kind) => [kind, { totalsMs: [], cpuMs: 0, bytes: 0 }]));
  for (let round = 0; round < rounds; round++) {
    for (const [kind, request] of Object.entries(KINDS)) {
      const figure = figures.get(kind);
      // The first of a kind loads GStreamer's plug-ins and the font.
      if (request && round === 0) await ask(request);
      totalsMs = figure.totalsMs;
      figure.cpuMs -= snapshotThreadMs(pid);
      for (let asked = 0; asked < count; asked++) {
        [figure.bytes] = await Promise.all([request ? ask(request) : 0, sleep(1000 / hz)]);
      }
      figure.cpuMs += snapshotThreadMs(pid);
      totalsMs = [];
      if (!request && round === 0) tellPeaks('before any');
    }
  }

  tellPeaks('after all');
  console.log('| Snapshots | kB | CPU ms each | Frame to boxes p50, ms |\n| --- | --- | --- | --- |');
  for (const [kind, { totalsMs, cpuMs, bytes }] of figures) {
    const cells = [kind, Math.round(bytes / 1000), (cpuMs / count / rounds).toFixed(1), median(totalsMs).toFixed(2)];
    console.log(`| ${cells.join(' | ')} |`);
  }
});

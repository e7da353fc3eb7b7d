// The daemon on one CPU thread behind 1080p H.264 cameras: what it adds to the network, and what it holds.
import { execFile, spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { program } from 'commander';
import { packagePath } from '../dist/common/package.js';
import { median, quantile } from '../dist/common/statistics.js';
import { scratchFolder, startCli } from '../test/support/cli.js';
import { gstLaunch } from '../test/support/clips.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { startRtspServer } from '../test/support/rtsp.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const flags = program
  .argument('<model>', 'YOLOX as ONNX')
  .argument('<video>', 'any video; its first frames are scaled to 1080p')
  .option('--fps <rate>', "the cameras' rate", Number, 30)
  .option('--seconds <seconds>', 'the length of each measurement', Number, 10)
  .option('--rounds <count>', 'turns of the daemon and the bare network', Number, 3)
  .option('--cameras <counts>', 'numbers of cameras to compare', (list) => list.split(',').map(Number), [1, 4, 10])
  .parse()
  .opts();
const [model, video] = program.args.map((file) => resolve(file));

const SETTLE_MS = 6000;
const TICKS_PER_SECOND = 100;
// Payloads give a frame's arrival to 0.1 ms from the start of the run, so the start is needed on the subscriber's clock.
const TELL_START = 'console.log(performance.timeOrigin + performance.now() - process.uptime() * 1000)';

async function encodeCamera(t) {
  const file = join(scratchFolder(t), 'camera.mkv');
  // Through a raw file, which forgets the video's own rate.
  const raw = [`location=${file}.i420`];
  await gstLaunch(
    'filesrc',
    [`location=${video}`],
    `! decodebin ! videoconvert ! identity eos-after=${2 * flags.fps + 1} ! videoscale add-borders=false`,
    '! video/x-raw,format=I420,width=1920,height=1080 ! filesink',
    raw,
  );
  await gstLaunch(
    'filesrc',
    raw,
    `! rawvideoparse format=i420 width=1920 height=1080 framerate=${flags.fps}/1`,
    `! x264enc speed-preset=ultrafast tune=zerolatency key-int-max=${flags.fps} bitrate=4000`,
    '! h264parse ! matroskamux ! filesink',
    [`location=${file}`],
  );
  return file;
}

/** Memory at the end of the measurement, and CPU during it, in per cent of one core. */
async function usageOf(pids) {
  const ticks = (pid) => {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return Number(fields[11]) + Number(fields[12]);
  };
  await sleep(SETTLE_MS);
  const before = pids.map(ticks);
  await sleep(flags.seconds * 1000);
  return pids.map((pid, index) => ({
    mb: Math.round(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024),
    cpu: Math.round((100 * (ticks(pid) - before[index])) / TICKS_PER_SECOND / flags.seconds),
  }));
}

async function measureDaemon(t, broker, cameras) {
  const config = join(scratchFolder(t), 'config.json');
  writeFileSync(config, JSON.stringify({ model: { path: model, threads: 1 }, cameras, mqtt: { url: broker.url } }));
  const received = `${config}.received`;
  writeFileSync(received, '');
  // Into a file, so that reading it costs the machine nothing meanwhile.
  const subscribe = 'exec mosquitto_sub -h 127.0.0.1 -p "$0" -t "+/+/cameras/+/detections" -F "%U %p" >"$1"';
  const subscriber = spawn('sh', ['-c', subscribe, broker.port, received]);
  t.teardown(() => subscriber.kill());
  const daemon = startCli(t, ['run', '--config', config], {
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(TELL_START)}`,
  });
  const streaming = () => daemon.stderr.match(/is streaming/g)?.length >= Object.keys(cameras).length;
  await until('the cameras', () => streaming() || daemon.child.exitCode !== null);
  if (!streaming()) throw new Error(daemon.stderr);
  const { pid } = daemon.child;
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
  const visionPid = children.find((child) => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes('vision'));
  const [own, vision] = await usageOf([pid, visionPid]);
  const fromMs = Date.now() - flags.seconds * 1000;
  daemon.child.kill();
  await daemon.ended;
  subscriber.kill();

  const frames = [...readFileSync(received, 'utf8').matchAll(/^(\S+) (.*)\n/gm)]
    .filter(([, seconds]) => seconds * 1000 >= fromMs)
    .map(([, seconds, json]) => {
      const { uptime_ms, latency_ms } = JSON.parse(json);
      const boxesReadyMs = Number.parseFloat(daemon.stdout) + uptime_ms + latency_ms.total;
      return { ...latency_ms, delivery: seconds * 1000 - boxesReadyMs };
    });
  return { own, vision, frames };
}

async function timeBareNetwork(gapMs) {
  const script = packagePath('bench/peers/bare-network.js');
  return JSON.parse((await promisify(execFile)(process.execPath, [script, model, flags.seconds / 2, gapMs])).stdout);
}

async function oneCamera(t, broker, source) {
  const [runs, backToBack, paced] = [[], [], []];
  while (runs.length < flags.rounds) {
    runs.push(await measureDaemon(t, broker, { camera: { source } }));
    backToBack.push(...(await timeBareNetwork(0)));
    paced.push(...(await timeBareNetwork(Math.max(0, 1000 / flags.fps - median(backToBack)))));
  }
  const frames = runs.flatMap((run) => run.frames);
  const middle = (pick) => median(frames.map(pick)).toFixed(3);
  const against = (bare) => `${median(bare).toFixed(3)} ms; infer is ${middle(({ infer }) => infer / median(bare))}x`;
  const stages = ['total', 'queue', 'pre', 'infer', 'post'].map((name) => `${name} ${middle((frame) => frame[name])}`);
  const deliveries = frames.map(({ delivery }) => delivery);
  console.log(`One camera, ${frames.length} frames. Median ms: ${stages.join(', ')}
total over infer:              ${middle(({ total, infer }) => total / infer)}
all but the network:           ${middle(({ total, infer }) => total - infer)} ms
bare network, back to back:    ${against(backToBack)}
bare network, at this pace:    ${against(paced)}
boxes ready to subscriber:     p50 ${median(deliveries).toFixed(2)} ms, p99 ${quantile(deliveries, 0.99).toFixed(2)} ms
most memory:                   daemon ${Math.max(...runs.map(({ own }) => own.mb))} MB, vision ${Math.max(...runs.map(({ vision }) => vision.mb))} MB`);
}

async function decodeOnly(t, source, count) {
  const chain = `rtspsrc location=${source} protocols=tcp latency=100 ! decodebin ! fakesink`.split(' ');
  const decoder = spawn('gst-launch-1.0', ['-q', ...Array(count).fill(chain).flat()], { stdio: 'ignore' });
  t.teardown(() => decoder.kill('SIGKILL'));
  const [usage] = await usageOf([decoder.pid]);
  decoder.kill('SIGKILL');
  return usage;
}

async function manyCameras(t, broker, source) {
  console.log('\nThe cameras share 5 inferences a second, so that only their number changes. CPU is % of one core.');
  const rows = {};
  for (const count of flags.cameras) {
    const cameras = Array.from({ length: count }, (_, index) => [`camera${index}`, { source, max_fps: 5 / count }]);
    const { own, vision } = await measureDaemon(t, broker, Object.fromEntries(cameras));
    const alone = await decodeOnly(t, source, count);
    rows[count] = {
      'daemon MB': own.mb,
      'daemon CPU': own.cpu,
      'vision MB': vision.mb,
      'vision CPU': vision.cpu,
      'gst-launch MB': alone.mb,
      'gst-launch CPU': alone.cpu,
    };
  }
  console.table(rows);
}

await runScript(async (t) => {
  const broker = await startMosquitto(t);
  const { url } = await startRtspServer(t, { file: await encodeCamera(t) });
  if (flags.rounds > 0) await oneCamera(t, broker, url);
  await manyCameras(t, broker, url);
});

// What the GPU benchmarks share: real daemons and bare networks, each confined like a device, that take turns.
// They need the modules that gpu-check.sh builds.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import mqtt from 'mqtt';
import sharp from 'sharp';
import { packagePath } from '../dist/common/package.js';
import { median, quantile, round } from '../dist/common/statistics.js';
import { cliCommand, scratchFolder } from '../test/support/cli.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';

export const DEVICES = {
  card: { title: 'whole card', cores: availableParallelism(), env: {} },
  orin: { title: '8 multiprocessors, 6 cores', cores: 6, env: { BENCH_MULTIPROCESSORS: '8' } },
};
/** The loop has to learn a camera's timing, and its buffers have to come round. */
const SETTLE_MS = 1200;
/** libtorch compiles each batch size for many seconds. */
const LOAD_DEADLINE_MS = 600_000;
const STAGES = ['queue', 'pre', 'infer', 'post', 'secondary'];

function startOn(t, device, [program, ...args], { env = {}, ...options } = {}) {
  const child = spawn(program, args, {
    env: { ...process.env, STEADYFRAME_CONFIG: '/dev/null', ...device.env, ...env },
    stdio: ['ignore', 'ignore', 'inherit'],
    ...options,
  });
  t.teardown(() => child.kill('SIGKILL'));
  return child;
}

/** A process and its children get the device's cores only once they have loaded, which saves time. */
function confine(pid, device) {
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', `0-${device.cores - 1}`, `${pid}`]);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
  for (const child of children) confine(child, device);
}

export const startBroker = (t) => startMosquitto(t, { config: ['set_tcp_nodelay true'] });

/** Writes the photos as 1080p JPEGs, and returns their names. */
export function writeFrames(t, photos) {
  const folder = scratchFolder(t);
  return Promise.all(
    photos.map(async (photo, index) => {
      const file = join(folder, `${index}.jpg`);
      await sharp(photo).resize(1920, 1080, { fit: 'fill' }).toFile(file);
      return file;
    }),
  );
}

/** A camera that plays the files of `writeFrames` through a software decoder. */
export function decodedCamera([first]) {
  const pattern = first.replace(/0\.jpg$/, '%d.jpg');
  return { source: `gst://multifilesrc location=${pattern} loop=true caps=image/jpeg,framerate=30/1 ! jpegdec` };
}

/** The latency of the results of `record`, and the medians of its stages. */
export function latencyOf({ results, health }) {
  const times = (stage) => results.map(({ latency_ms }) => latency_ms[stage]);
  const stages = STAGES.filter((stage) => stage in results[0].latency_ms);
  return {
    frames: results.length,
    p50: round(median(times('total')), 3),
    p99: round(quantile(times('total'), 0.99), 3),
    ...Object.fromEntries(stages.map((stage) => [stage, round(median(times(stage)), 3)])),
    priority: health.scheduling.priority,
  };
}

/** Resolves when it has loaded, to a function that returns the network's median time for a batch, in ms. */
export async function startBareNetwork(t, device, { path, input_size, family = 'auto' }, maxBatch = 1) {
  const script = [process.execPath, packagePath('bench/gpu-bare-network.js'), path, input_size, family, `${maxBatch}`];
  const child = startOn(t, device, script, { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const exited = once(child, 'exit').then(() => Promise.reject(new Error(`the bare network ${path} has failed`)));
  exited.catch(() => {});
  const reply = async () => (await Promise.race([once(child, 'message'), exited]))[0];
  await reply();
  confine(child.pid, device);
  return (batch = 1) => child.send(batch) && reply();
}

/** Runs `measure` beside this many busy programs for each of the device's cores. Each has a session of its own. */
export async function besideBusyPrograms(t, device, perCore, measure) {
  const busy = ['taskset', '--cpu-list', `0-${device.cores - 1}`, 'sh', '-c', 'while :; do :; done'];
  const programs = Array.from({ length: perCore * device.cores }, () => startOn(t, device, busy, { detached: true }));
  return measure().finally(() => programs.map((program) => program.kill('SIGKILL')));
}

let daemons = 0;

/**
 * Resolves when the daemon has had a result for which `isComplete` holds, and is paused. `record` lets cameras run for a
 * while, and returns the detections that it published.
 */
export async function startPausedDaemon(t, broker, device, config, isComplete = () => true) {
  const folder = scratchFolder(t);
  const id = `bench${daemons++}`;
  const own = { device_id: id, state_dir: folder, http: { listen: 'off' }, health: { interval_s: 1 } };
  const file = join(folder, 'config.json');
  writeFileSync(file, JSON.stringify({ ...own, ...config, mqtt: { url: broker.url } }));

  const client = await mqtt.connectAsync(broker.url);
  t.teardown(() => client.endAsync(true));
  let health = null;
  let results = [];
  client.on('message', (topic, payload) => {
    if (topic.endsWith('/health')) health = payload;
    else results.push(payload);
  });
  await client.subscribeAsync([`steadyframe/${id}/health`, `steadyframe/${id}/cameras/+/detections`]);
  const child = startOn(t, device, cliCommand(['run', '--config', file]).flat(), {
    env: { STEADYFRAME_LOG__LEVEL: 'error' },
    // Like a service, it is a session of its own, between which the kernel shares the CPU.
    detached: true,
  });

  const command = (name, fields = {}) =>
    client.publishAsync(`steadyframe/${id}/commands/${name}`, JSON.stringify(fields));
  const awaitResult = () =>
    until(
      'a result',
      () => {
        const failed = Object.values(JSON.parse(health)?.models ?? {}).find(({ state }) => state === 'failed');
        if (failed) throw new Error(`a model has failed: ${JSON.stringify(failed.error)}`);
        if (child.exitCode !== null) throw new Error('a daemon has failed; see above');
        return results.length > 0 && isComplete(JSON.parse(results.at(-1)));
      },
      LOAD_DEADLINE_MS,
    );
  const pause = async () => {
    await command('pause');
    do results = [];
    while ((await sleep(150, true)) && results.length > 0);
  };
  await awaitResult();
  await pause();
  confine(child.pid, device);
  return {
    async record(seconds, cameras = Object.keys(config.cameras)) {
      // Loading a model can cost the daemon its priority for a while.
      const isDemoted = () => JSON.parse(health).scheduling.reason?.includes('would starve');
      await until('the demotion to end', () => !isDemoted(), LOAD_DEADLINE_MS);
      for (const camera of cameras) await command('resume', { camera });
      await awaitResult();
      await sleep(SETTLE_MS);
      results = [];
      const startMs = performance.now();
      await sleep(1000 * seconds);
      const recorded = results.splice(0);
      const rate = recorded.length / ((performance.now() - startMs) / 1000);
      const during = JSON.parse(health);
      await pause();
      return { results: recorded.map((payload) => JSON.parse(payload)), rate, health: during };
    },
  };
}

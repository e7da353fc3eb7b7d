// GPU contention on a real, discrete NVIDIA GPU: node bench/gpu-contention.js MODEL.torchscript
// A second process (python3 with PyTorch) loads the GPU for a while. No clock or setting of the GPU is changed.
import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findingEvents, startSettled, stopDaemon } from '../test/health/injections.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const TARGET_S = 10;
const HEALTHY_MS = 4000;
const LINGER_MS = 2000;
const START_DEADLINE_MS = 60_000;
const EVENT_DEADLINE_MS = 15_000;

// It imports PyTorch while the daemon starts, touches the GPU only when told, and ends with its input or its alarm.
const RIVAL = `
import select, signal, sys
signal.alarm(150)
import torch
print("ready", flush=True)
if not sys.stdin.readline():
    sys.exit()
matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.float16)
def work():
    for _ in range(20):
        matrix @ matrix
    torch.cuda.synchronize()
work()
print("loading", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    work()
`;

const say = (text) => console.log(`${(performance.now() / 1000).toFixed(1).padStart(5)} s  ${text}`);

function startRival(t) {
  const child = spawn('python3', ['-c', RIVAL], { stdio: ['pipe', 'pipe', 'inherit'] });
  t.teardown(() => child.kill('SIGKILL'));
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  const hasSaid = (word) => () => {
    if (child.exitCode !== null) throw new Error(`the second process exited with status ${child.exitCode}`);
    return output.includes(word);
  };
  return { child, says: (word) => until(`the second process to be ${word}`, hasSaid(word), 2 * EVENT_DEADLINE_MS) };
}

function describe({ topic, json }) {
  if (topic.endsWith('/events')) {
    return `${json.type} ${JSON.stringify(json.finding ?? json.camera)}`;
  }
  if (!topic.endsWith('/health')) return null;
  const { state, board, latency_ms, stages_ms, cameras, findings } = json;
  const gpu = `GPU ${board.gpu_load_pct}% ${board.gpu_mhz} MHz ${board.temps_c.gpu} °C ${board.rails_mw.GPU} mW`;
  const latency = `baseline ${latency_ms.baseline} p50 ${latency_ms.p50} p95 ${latency_ms.p95} infer ${stages_ms.infer.p50}`;
  return `${state}  ${gpu}  ${latency}  ${cameras.scene.fps} fps  [${findings.map(({ cause }) => cause)}]`;
}

function narrate(t, daemon) {
  let told = 0;
  const tell = () => {
    const news = daemon.subscriber.messages.slice(told);
    told += news.length;
    for (const line of news.map(describe).filter(Boolean)) say(line);
    const totals = news.flatMap(({ topic, json }) => (topic.endsWith('/detections') ? json.latency_ms.total : []));
    if (totals.length > 0) say(`last frames, ms: ${totals.slice(-8).join(' ')}`);
  };
  const timer = setInterval(tell, 1000);
  t.teardown(() => clearInterval(timer));
  return () => {
    clearInterval(timer);
    tell();
  };
}

async function secondsUntil(daemon, type) {
  const startMs = performance.now();
  await until(type, () => findingEvents(daemon, type, 'gpu_contention').length > 0, EVENT_DEADLINE_MS);
  return (performance.now() - startMs) / 1000;
}

async function contend(daemon, rival) {
  await Promise.all([sleep(HEALTHY_MS), rival.says('ready')]);
  const early = findingEvents(daemon, 'finding_raised').length;
  rival.child.stdin.write('go\n');
  await rival.says('loading');
  say('== the second process loads the GPU');
  const raisedS = await secondsUntil(daemon, 'finding_raised');
  await sleep(LINGER_MS);
  rival.child.kill('SIGKILL');
  say('== the second process is gone');
  const clearedS = await secondsUntil(daemon, 'finding_cleared');
  const named = findingEvents(daemon, 'finding_raised').map(({ finding }) => finding.cause);
  const passed = early === 0 && named.join() === 'gpu_contention' && raisedS <= TARGET_S;
  if (!passed) process.exitCode = 1;
  return `${passed ? 'ok' : 'FAILED'}: named ${named.join(', ')} after ${raisedS.toFixed(1)} s; cleared after ${clearedS.toFixed(1)} s; ${early} findings before the load`;
}

const [model] = process.argv.slice(2);
if (!model) {
  console.error('usage: node bench/gpu-contention.js MODEL.torchscript');
  process.exit(2);
}

await runScript(async (t) => {
  const rival = startRival(t);
  const config = {
    model: { path: resolve(model), input_size: '416x416' },
    cameras: { scene: { source: 'test://', fps: 30 } },
  };
  say('== starting the daemon');
  const { daemon } = await startSettled(t, { config }, START_DEADLINE_MS);
  const finishTelling = narrate(t, daemon);
  const verdict = await contend(daemon, rival).catch((error) => {
    process.exitCode = 1;
    return `FAILED: ${error.message}`;
  });
  finishTelling();
  await stopDaemon(daemon);
  console.log(`== the daemon's log\n${daemon.stderr}${verdict}`);
});

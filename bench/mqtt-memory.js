// Resident memory while the broker is away, while it accepts but does not read, and during a replay:
//   node bench/mqtt-memory.js [SECONDS]
// The real daemon makes few events, so a simulated device runs beside it and makes 1,000 a second.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fillOutbox, withBadBroker } from '../test/outputs/mqtt/trials.js';
import { scratchFolder, startDaemon } from '../test/support/cli.js';
import { EventChecker, startWriter } from '../test/support/event-checker.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const SAMPLES = 6;
const BACKLOG = 40_000;
const seconds = Number(process.argv[2] ?? 300);

function residentMb(pid, field = 'VmRSS') {
  const [, kb] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return Math.round(kb / 1024);
}

async function measure(t, fault) {
  const checker = new EventChecker();
  const pids = await withBadBroker(t, fault, async (broker) => {
    const daemon = await startDaemon(t, broker, {
      cameras: { gate: { source: 'test://' } },
      mqtt: { keepalive_s: 600 },
    });
    const load = { 'per-s': 1000, 'frames-per-s': 100, 'max-mb': 16 };
    const writer = startWriter(t, checker, { url: broker.url, 'state-dir': scratchFolder(t), ...load });
    await until('both devices', () => daemon.detections('gate').length > 0 && checker.state?.connected);
    return { daemon: daemon.child.pid, 'simulated device': writer.pid };
  });
  const series = Object.entries(pids).map(([name, pid]) => ({ name, pid, samples: [] }));
  for (let sample = 0; sample < SAMPLES; sample++) {
    await sleep((seconds * 1000) / SAMPLES);
    for (const { pid, samples } of series) samples.push(residentMb(pid));
  }
  for (const { name, samples } of series) console.log(`broker ${fault}, ${name}: ${samples.join(' ')} MB`);
  console.log(`  the simulated device's last state: ${JSON.stringify(checker.state)}`);
}

async function measureReplay(t) {
  const [broker, folder] = [await startMosquitto(t), scratchFolder(t)];
  await fillOutbox(t, broker, { url: broker.url, 'state-dir': folder }, BACKLOG);
  const daemon = await startDaemon(t, broker, { cameras: { gate: { source: 'test://' } }, state_dir: folder });
  await until('the replay', () => sleep(1000).then(() => daemon.texts('events').length >= BACKLOG), 600_000);
  console.log(`replaying ${BACKLOG} events, daemon: at most ${residentMb(daemon.child.pid, 'VmHWM')} MB`);
}

console.log(`a sample every ${seconds / SAMPLES} s`);
await Promise.all([(t) => measure(t, 'away'), (t) => measure(t, 'deaf'), measureReplay].map(runScript));

// What the blind check costs the real daemon: node bench/blind-check.js [SECONDS]
// Two 1080p cameras run side by side, one with the check and one without, so both meet the same load.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile } from '../dist/common/statistics.js';
import { startDaemon } from '../test/support/cli.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const seconds = Number(process.argv[2] ?? 60);

// The rates differ a little, so that neither camera's frames always come just after the other's.
const camera = (rate, blind_check) => ({
  source: `gst://videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=1920,height=1080 ! imagefreeze ! video/x-raw,framerate=${rate}`,
  blind_check,
});

function checkThreadMs(pid) {
  const read = (id, file) => readFileSync(`/proc/${pid}/task/${id}/${file}`, 'utf8');
  const id = readdirSync(`/proc/${pid}/task`).find((each) => read(each, 'comm') === 'blind-check\n');
  return Number.parseInt(read(id, 'schedstat'), 10) / 1e6;
}

await runScript(async (t) => {
  const cameras = { on: camera('50/10', true), off: camera('51/10', false) };
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras });
  await until('frames', () => daemon.detections('on').length > 5 && daemon.health()?.vision.pid);
  const { pid } = daemon.health().vision;
  const beforeMs = checkThreadMs(pid);
  await sleep(1000 * seconds);
  console.log('| Check | Frames | p50, ms | p95, ms |\n| --- | --- | --- | --- |');
  for (const name of Object.keys(cameras)) {
    const totals = daemon.detections(name).map(({ latency_ms }) => latency_ms.total);
    console.log(`| ${name} | ${totals.length} | ${quantile(totals, 0.5)} | ${quantile(totals, 0.95)} |`);
  }
  console.log(`Its thread took ${((checkThreadMs(pid) - beforeMs) / seconds).toFixed(2)} ms of CPU time a second.`);
});

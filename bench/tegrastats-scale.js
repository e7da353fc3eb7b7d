// Summarises a made-up day's tegrastats log and then ten days', and prints the time and peak memory of each.
// Usage: node bench/tegrastats-scale.js
import { execFileSync } from 'node:child_process';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../dist/common/package.js';
import { median } from '../dist/common/statistics.js';
import { scratchFolder } from '../test/support/cli.js';
import { runScript } from './script.js';

const DAY_S = 86_400;
const RUNS = 3;
const REPORT_USAGE = `data:text/javascript,process.on('exit', () => console.log(JSON.stringify(process.resourceUsage())))`;

/** An Orin under root, with figures that keep changing. */
function lineAt(second) {
  const [, year, month, day, time] = /(\d+)-(\d+)-(\d+)T(.{8})/.exec(new Date(second * 1000).toISOString());
  const swing = (range, step) => (second * step) % range;
  const cores = [3, 5, 7, 11, 13, 17].map((step) => `${swing(101, step)}%@${729 + swing(1000, step)}`);
  const temps = ['cpu', 'soc2', 'soc0', 'gpu', 'tj', 'soc1'].map((name) => `${name}@${45 + swing(400, 7) / 10}C`);
  const rails = ['VDD_IN', 'VDD_CPU_GPU_CV', 'VDD_SOC'].map((name) => `${name} ${4000 + swing(9000, 31)}mW/8000mW`);
  return (
    `${month}-${day}-${year} ${time} RAM ${3000 + swing(900, 1)}/7620MB (lfb 20x4MB) SWAP 0/3810MB (cached 0MB) ` +
    `CPU [${cores}] EMC_FREQ 9%@2133 GR3D_FREQ ${swing(100, 9)}%@[${306 + swing(715, 19)}] NVDEC off VIC off APE 200 ` +
    `${temps.join(' ')} ${rails.join(' ')}\n`
  );
}

function summarise(log) {
  const command = [
    '--import',
    REPORT_USAGE,
    packagePath('bin/steadyframe.js'),
    'tegrastats',
    log,
    '--svg',
    `${log}.svg`,
  ];
  const startMs = performance.now();
  const lines = execFileSync(process.execPath, command, { encoding: 'utf8' }).trim().split('\n');
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(lines.at(-1));
  return {
    samples: Number.parseInt(lines[0], 10),
    wall_s: (performance.now() - startMs) / 1000,
    cpu_s: (userCPUTime + systemCPUTime) / 1e6,
    peak_mb: maxRSS / 1024,
  };
}

await runScript((scope) => {
  const log = join(scratchFolder(scope), 'tegrastats.log');
  const table = {};
  let written = 0;
  for (const [name, seconds] of Object.entries({ 'one line': 1, 'one day': DAY_S, 'ten days': 10 * DAY_S })) {
    while (written < seconds) {
      const batch = Math.min(1000, seconds - written);
      appendFileSync(log, Array.from({ length: batch }, () => lineAt(written++)).join(''));
    }
    const runs = Array.from({ length: RUNS }, () => summarise(log));
    const medians = Object.keys(runs[0]).map((key) => [key, Number(median(runs.map((run) => run[key])).toFixed(2))]);
    table[name] = { log_mb: Math.round(statSync(log).size / 2 ** 20), ...Object.fromEntries(medians) };
  }
  console.log(`The median of ${RUNS} runs each:`);
  console.table(table);
});

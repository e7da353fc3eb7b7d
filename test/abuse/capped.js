import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from '../support/cli.js';

const HEAP_CAP_MB = 96;

const REPORT_USAGE = fileURLToPath(new URL('report-usage.cjs', import.meta.url));

/**
 * Runs a script. It and each of its children is killed past the cap on its heap or on CPU time, which does not
 * depend on what else the machine does.
 */
export async function runCapped(t, args, { cpuCapS, env = {} }) {
  const usageFile = join(scratchFolder(t), 'peaks');
  writeFileSync(usageFile, '');
  const options = `NODE_OPTIONS=--max-old-space-size=${HEAP_CAP_MB} --require "${REPORT_USAGE}"`;
  const child = spawn('prlimit', [`--cpu=${cpuCapS}`, '--core=0', 'env', options, process.execPath, ...args], {
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { PATH: process.env.PATH, USAGE_FILE: usageFile, ...env },
  });
  const [[status, signal], stdout, stderr] = await Promise.all([
    once(child, 'exit'),
    text(child.stdout),
    text(child.stderr),
  ]);
  const peaksMb = readFileSync(usageFile, 'utf8').match(/\d+/g) ?? [Number.POSITIVE_INFINITY];
  return { status: status ?? signal, stdout, stderr, peakMb: Math.max(...peaksMb) };
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const HEAP_CAP_MB = 96;

const REPORT_USAGE = fileURLToPath(new URL('report-usage.cjs', import.meta.url));

/**
 * Runs a script, which is killed when it passes the cap on its heap or on CPU time. Unlike the time of day, that does
 * not depend on what else the machine does.
 */
export async function runCapped(args, { cpuCapS, env = {} }) {
  const node = [process.execPath, `--max-old-space-size=${HEAP_CAP_MB}`, '--require', REPORT_USAGE];
  const child = spawn('prlimit', [`--cpu=${cpuCapS}`, '--core=0', 'env', 'NODE_OPTIONS=', ...node, ...args], {
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    env: { PATH: process.env.PATH, ...env },
  });
  const [[status, signal], stdout, stderr, usage] = await Promise.all([
    once(child, 'exit'),
    ...child.stdio.slice(1).map(text),
  ]);
  return { status: status ?? signal, stdout, stderr, ...JSON.parse(usage || '{}') };
}

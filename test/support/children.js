import { spawnSync } from 'node:child_process';
import { until } from './wait.js';

/** Waits for a child of this process whose command line matches, and gives its id. */
export function childOf({ pid }, pattern) {
  const find = () => Number.parseInt(spawnSync('pgrep', ['-P', String(pid), '-f', pattern]).stdout.toString(), 10);
  return until(`a child like ${pattern}`, find);
}

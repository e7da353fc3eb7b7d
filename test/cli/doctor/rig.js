import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCli, startCli } from '../../support/cli.js';
import { freePort } from '../../support/ports.js';
import { simulatedBoard } from '../../support/simulated-board/board.js';

/** A simulated board with a config that only its owner may read, and the commands that run on it. */
export async function deviceWith(t, config = {}, profile = 'orin-jp6') {
  const board = simulatedBoard(t, profile);
  const file = join(board.folder, 'config.json');
  // The stand-ins alone, whatever this machine has.
  const env = { PATH: board.bin, STEADYFRAME_PLATFORM__ROOT: board.root, STEADYFRAME_CONFIG: file };
  const defaults = {
    device_id: 'rig',
    state_dir: join(board.folder, 'state'),
    model: { path: 'test-scene' },
    cameras: { yard: { source: 'test://', fps: 5 } },
    latency: { wake: 'off' },
    mqtt: { url: `mqtt://127.0.0.1:${await freePort()}` },
  };
  const configure = (changes) =>
    writeFileSync(file, JSON.stringify({ ...defaults, ...config, ...changes }), { mode: 0o600 });
  configure({});
  const run = (...args) => runCli(t, args, env);
  return {
    board,
    file,
    env,
    configure,
    run,
    start: (args, moreEnv) => startCli(t, args, { ...env, ...moreEnv }),
    status: async () => JSON.parse((await run('status', '--json')).stdout || 'null'),
  };
}

/** The end of `doctor --json`, with its checks by name. */
export function examined({ status, stdout, stderr }) {
  if (stderr !== '') throw new Error(stderr);
  const { ok, checks } = JSON.parse(stdout);
  return { status, stdout, ok, checks: Object.fromEntries(checks.map(({ name, ...check }) => [name, check])) };
}

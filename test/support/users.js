import { execFile, spawnSync } from 'node:child_process';
import { packagePath } from '../../dist/package.js';

export const NOBODY = 65534;

const isRoot = process.geteuid() === 0;
const BIN = packagePath('bin/steadyframe.js');
const ORDINARY = isRoot ? { uid: NOBODY, gid: NOBODY } : {};
// Without the test runner's loaders, which write where only its own user may.
const BARE_ENV = { NODE_OPTIONS: '', STEADYFRAME_CONFIG: '/dev/null' };

export const needsRoot = isRoot ? {} : { skip: 'needs root' };

export const needsOrdinaryUser =
  spawnSync(process.execPath, ['--check', BIN], { ...ORDINARY, env: BARE_ENV, cwd: '/' }).status === 0
    ? {}
    : { skip: 'only root can reach this checkout' };

/** The real command, as `nobody` when the tests run as root, with no home and only the given environment. */
export function runAsOrdinaryUser(args, env, options = {}) {
  const spawning = { ...ORDINARY, cwd: '/', env: { ...BARE_ENV, ...env }, ...options };
  return new Promise((resolve) => {
    execFile(process.execPath, [BIN, ...args], spawning, (error, stdout, stderr) =>
      resolve({ status: error ? error.code : 0, stdout, stderr }),
    );
  });
}

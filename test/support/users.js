import { execFile, spawnSync } from 'node:child_process';
import { packagePath } from '../../dist/common/package.js';
import { cliCommand } from './cli.js';

export const NOBODY = 65534;

const isRoot = process.geteuid() === 0;
const ORDINARY = isRoot ? { uid: NOBODY, gid: NOBODY } : {};

export const needsRoot = isRoot ? {} : { skip: 'needs root' };

export const needsOrdinaryUser =
  spawnSync(process.execPath, ['--check', packagePath('bin/steadyframe.js')], { ...ORDINARY, env: {}, cwd: '/' })
    .status === 0
    ? {}
    : { skip: 'only root can reach this checkout' };

/** The real command, as `nobody` when the tests run as root, with no home and only the given environment. */
export function runAsOrdinaryUser(args, env, options = {}) {
  const spawning = { ...ORDINARY, cwd: '/', env: { STEADYFRAME_CONFIG: '/dev/null', ...env }, ...options };
  return new Promise((resolve) => {
    execFile(...cliCommand(args), spawning, (error, stdout, stderr) =>
      resolve({ status: error ? error.code : 0, stdout, stderr }),
    );
  });
}

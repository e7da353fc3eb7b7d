import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from './cli.js';

const PRIVATE_MOUNTS = ['--user', '--map-root-user', '--mount'];

/** Runs a test file again, with the argument `inside`, where it may mount; skips if a trial of `mount` fails there. */
export function spawnWithPrivateMounts(t, fileUrl, mountArgs, name) {
  const canMount = spawnSync('unshare', [...PRIVATE_MOUNTS, 'mount', ...mountArgs, scratchFolder(t)]).status === 0;
  // tap puts its hooks into NODE_OPTIONS, and they leave a record of each process in the checkout.
  const command = ['env', '--unset=NODE_OPTIONS', process.execPath, fileURLToPath(fileUrl), 'inside'];
  const skip = !canMount && 'this machine allows no private mounts';
  t.spawn('unshare', [...PRIVATE_MOUNTS, ...command], { skip }, name);
}

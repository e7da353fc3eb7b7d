import { type FileHandle, mkdir, open, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../common/errors.js';
import { flock } from '../common/subprocess/programs.js';
import type { Settings } from '../config/settings.js';
import { searchedFolders } from '../outputs/status-socket/address.js';
import { findDaemon } from '../outputs/status-socket/client.js';
import { fingerprintsOf } from '../outputs/status-socket/protocol.js';

/** Long enough for a daemon that is stopping to finish. */
const WAIT_S = 3;
const CHECK_INTERVAL_MS = 1000;

/**
 * Locks the folder itself, which needs no write to the disk, until the handle is closed or the process ends. Null if
 * it cannot be locked at all: detection must go on without a disk, and the store reports the fault.
 */
async function lock(folder: string): Promise<FileHandle | 'taken' | null> {
  const handle = await open(folder, 'r').catch(() => null);
  if (!handle) return null;
  const result = await flock(handle, WAIT_S);
  if (result === 'locked') return handle;
  return result === 'busy' ? 'taken' : null;
}

/** A folder that is removed and made again is another folder, and needs its own lock. */
async function keepLocked(folder: string, first: FileHandle | null): Promise<never> {
  let held = first;
  let inode = (await held?.stat().catch(() => null))?.ino;
  for (;;) {
    await sleep(CHECK_INTERVAL_MS, null, { ref: false });
    const now = await stat(folder).catch(() => null);
    if (!now?.isDirectory() || now.ino === inode) continue;
    const next = await lock(folder);
    if (next === 'taken') continue;
    await held?.close().catch(() => {});
    [held, inode] = [next, now.ino];
  }
}

/** Throws if another daemon has this state_dir, or publishes as this device. Both would count each crossing. */
export async function refuseSecondDaemon(settings: Settings, env: NodeJS.ProcessEnv): Promise<void> {
  const { state_dir, device_id } = settings;
  const { mqtt } = fingerprintsOf(settings);
  // With `state_dir: auto`, the service and a daemon that is started by hand have a folder each.
  const other = await findDaemon(
    searchedFolders(settings, env),
    ({ device, fingerprints }) => device === device_id && fingerprints.mqtt === mqtt,
  ).catch(() => null);
  if (other) {
    throw new UserError(
      'failed',
      `steadyframe is already running as ${device_id} (pid ${other.pid})`,
      'stop it first, or give this one its own device_id and state_dir',
    );
  }
  await mkdir(state_dir, { recursive: true }).catch(() => {});
  const held = await lock(state_dir);
  if (held === 'taken') {
    throw new UserError(
      'failed',
      `steadyframe is already running with the state_dir ${state_dir}`,
      'stop it first, or give this one its own state_dir',
    );
  }
  void keepLocked(state_dir, held);
}

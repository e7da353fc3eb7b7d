import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { defaultStateDir } from '../config/host-defaults.js';
import type { Settings } from '../config/settings.js';

interface Owner {
  uid: number;
  gid: number;
}

/** Where a command's engine cache is. `owner` is set when this process is root and another user owns the folder. */
export interface CacheLocation {
  stateDir: string;
  owner: Owner | null;
}

export function serviceStateDir({ platform }: Settings): string {
  return join(platform.root, 'var/lib/steadyframe');
}

function ownerOf(path: string): Owner | null {
  if (!existsSync(path)) return ownerOf(dirname(path));
  const { uid, gid } = statSync(path);
  return uid === 0 ? null : { uid, gid };
}

/** Under sudo a command uses the service's cache, unless `state_dir` is set. */
export function cacheLocationFor(settings: Settings, env: NodeJS.ProcessEnv): CacheLocation {
  if (process.geteuid?.() !== 0) return { stateDir: settings.state_dir, owner: null };
  const service = serviceStateDir(settings);
  const stateDir = settings.state_dir === defaultStateDir(env) && existsSync(service) ? service : settings.state_dir;
  return { stateDir, owner: ownerOf(stateDir) };
}

/**
 * Runs `work` with the owner's effective ids, so that a symlink in the owner's folder cannot redirect root's writes.
 * The ids apply to the whole process, which must do nothing else meanwhile.
 */
export async function asOwner<T>(owner: Owner | null, work: () => Promise<T>): Promise<T> {
  if (!owner || process.geteuid?.() !== 0) return work();
  const ownGroup = process.getegid?.() ?? 0;
  process.setegid?.(owner.gid);
  process.seteuid?.(owner.uid);
  try {
    return await work();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(ownGroup);
  }
}

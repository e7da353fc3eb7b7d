import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../../config/settings.js';

export const SOCKET_NAME = 'status.sock';

const SERVICE_FOLDER = 'run/steadyframe';
/** Node.js silently truncates a longer socket path. */
const MAX_ADDRESS_BYTES = 107;
/** Opens a folder that may be entered but not listed. Node.js has no constant for it. */
const O_PATH = 0o10000000;

export interface Address {
  path: string;
  release(): void;
}

export function servedFolder({ state_dir }: Settings, env: NodeJS.ProcessEnv): string {
  return env.RUNTIME_DIRECTORY?.split(':')[0] || state_dir;
}

/** Holds a second socket, for the requests that only root and the daemon's user may make. */
export function privateFolderIn(folder: string): string {
  return join(folder, 'private');
}

/** Where to look for a daemon: one with this command's environment, one started by hand, and the service. */
export function searchedFolders(settings: Settings, env: NodeJS.ProcessEnv): string[] {
  return [...new Set([servedFolder(settings, env), settings.state_dir, join(settings.platform.root, SERVICE_FOLDER)])];
}

/** Returns a path to the folder's socket that is short enough for a socket address. It is valid until `release`. */
export function addressIn(folder: string): Address {
  const path = join(folder, SOCKET_NAME);
  if (Buffer.byteLength(path) <= MAX_ADDRESS_BYTES) return { path, release() {} };
  const descriptor = openSync(folder, O_PATH);
  return { path: `/proc/self/fd/${descriptor}/${SOCKET_NAME}`, release: () => closeSync(descriptor) };
}

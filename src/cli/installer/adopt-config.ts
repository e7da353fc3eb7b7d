import { createHash } from 'node:crypto';
import { createReadStream, existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { findWritableByOthers } from '../../board/clocks/root-only.js';
import { UserError } from '../../common/errors.js';
import { installerPasswordFile } from '../../config/installer-login.js';
import { checkConfig } from '../../config/load.js';
import { HOME_FOLDERS, isUnder, type NamedFile, namedFiles } from '../../config/named-files.js';
import { HOOK_NAMES, type Settings } from '../../config/settings.js';
import { type Edit, editConfig } from './edit-config.js';

const STATE_FOLDER = '/var/lib/steadyframe';
/** Files in these folders may arrive with the release that is being installed, so they need not exist yet. */
const OWN_FOLDERS = [STATE_FOLDER, '/opt/steadyframe/current'];
/** These are hidden from the service, emptied at boot, or on removable media. */
const UNRELIABLE_FOLDERS = [...HOME_FOLDERS, '/tmp', '/var/tmp', '/dev/shm', '/media'];
const MAX_COPY_BYTES = 2 ** 31;

interface AdoptOptions {
  /** The folder that `~` expands to. */
  home: string | undefined;
  /** The folder that receives copies of files that the service cannot read. */
  filesFolder: string;
  /** Null before the first install. */
  serviceGid: number | null;
}

interface Adopted {
  config: string;
  copies: { from: string; to: string }[];
}

function rejectKey(key: string[], cause: string, fix: string): never {
  throw new UserError('bad_config', `${key.join('.')}: ${cause}`, fix);
}

function serviceCanAccess(path: string, access: number, serviceGid: number | null): boolean {
  const { mode, gid } = statSync(path);
  const allowed = (mode & (gid === serviceGid ? access << 3 : access)) !== 0;
  return allowed && (path === '/' || serviceCanAccess(dirname(path), 0o1, serviceGid));
}

/**
 * The path at which the service will read the file. A copy's path includes its hash, so that a config that is rolled
 * back still finds its own files.
 */
async function servicePathOf({ key, path }: NamedFile, { filesFolder, serviceGid }: AdoptOptions): Promise<string> {
  if (isUnder(path, OWN_FOLDERS)) return path;
  if (!existsSync(path)) rejectKey(key, `there is no file ${path}`, 'check the path');
  const isUsable = (candidate: string): boolean =>
    !isUnder(candidate, UNRELIABLE_FOLDERS) && serviceCanAccess(candidate, 0o4, serviceGid);
  if ([path, realpathSync(path)].every(isUsable)) return path;

  const stats = statSync(path);
  if (!stats.isFile() || stats.size > MAX_COPY_BYTES) {
    rejectKey(
      key,
      `the service could not read ${path}, and only files of up to 2 GiB are copied`,
      'move it to /srv, readable by all',
    );
  }
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return join(filesFolder, hash.digest('hex').slice(0, 12), basename(path));
}

function hookEdits({ clocks }: Settings): Edit[] {
  return HOOK_NAMES.flatMap((name) => {
    const program = clocks.hooks[name]?.[0];
    if (!program?.includes('/')) return [];
    const key = ['clocks', 'hooks', name];
    if (!existsSync(program)) rejectKey(key, `there is no program ${program}`, 'install it in /usr/local/bin');
    const unguarded = findWritableByOthers(program);
    if (unguarded)
      rejectKey(key, `it would run as root, but others can write ${unguarded}`, 'install it in /usr/local/bin');
    return [{ key: [...key, '0'], text: program }];
  });
}

/**
 * Rewrites a config's paths so that it works from /etc/steadyframe, inside the service's sandbox. It writes no file.
 */
export async function adoptConfig(file: string, options: AdoptOptions): Promise<Adopted> {
  const settings = checkConfig(file, { HOME: options.home, STATE_DIRECTORY: STATE_FOLDER });
  if (!isUnder(settings.state_dir, [STATE_FOLDER])) {
    rejectKey(
      ['state_dir'],
      `the service can write only ${STATE_FOLDER}`,
      'remove this key, and mount another disk there if you need one',
    );
  }
  const { root } = settings.platform;
  const edits = hookEdits(settings);
  if (root !== '/') edits.push({ key: ['platform', 'root'], text: root });
  const copies = new Map<string, string>();
  for (const named of namedFiles(settings)) {
    // The installer's password file is an implicit default, and the service can read it where it is.
    if (named.path === installerPasswordFile(file) && dirname(options.filesFolder) === dirname(resolve(file))) continue;
    const servicePath = await servicePathOf(named, options);
    edits.push({ key: named.key, text: servicePath });
    if (servicePath !== named.path) copies.set(servicePath, named.path);
  }
  return {
    config: editConfig(readFileSync(file, 'utf8'), edits),
    copies: [...copies].map(([to, from]) => ({ from, to })),
  };
}

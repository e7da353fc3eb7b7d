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
/** What these hold may come with the release that is being installed. */
const OWN_FOLDERS = [STATE_FOLDER, '/opt/steadyframe/current'];
/** Hidden from the service, emptied at boot, or unplugged. */
const UNRELIABLE_FOLDERS = [...HOME_FOLDERS, '/tmp', '/var/tmp', '/dev/shm', '/media'];
const MAX_COPY_BYTES = 2 ** 31;

export interface AdoptOptions {
  /** What `~` stands for. */
  home: string | undefined;
  /** Where copies are to go. */
  filesFolder: string;
  /** Null before the first install. */
  serviceGid: number | null;
}

export interface Adopted {
  config: string;
  copies: { from: string; to: string }[];
}

function refuse(key: string[], problem: string): never {
  throw new UserError('bad_config', `${key.join('.')}: ${problem}`);
}

function serviceMay(path: string, access: number, serviceGid: number | null): boolean {
  const { mode, gid } = statSync(path);
  const allowed = (mode & (gid === serviceGid ? access << 3 : access)) !== 0;
  return allowed && (path === '/' || serviceMay(dirname(path), 0o1, serviceGid));
}

/** Named by its content, so a config that is rolled back still finds its own files. */
async function placeFor({ key, path }: NamedFile, { filesFolder, serviceGid }: AdoptOptions): Promise<string> {
  if (isUnder(path, OWN_FOLDERS)) return path;
  if (!existsSync(path)) refuse(key, `there is no file ${path}; check the path`);
  const isUsable = (spelling: string): boolean =>
    !isUnder(spelling, UNRELIABLE_FOLDERS) && serviceMay(spelling, 0o4, serviceGid);
  if ([path, realpathSync(path)].every(isUsable)) return path;

  const stats = statSync(path);
  if (!stats.isFile() || stats.size > MAX_COPY_BYTES) {
    refuse(
      key,
      `the service could not read ${path}, and only files of up to 2 GiB are copied; move it to /srv, readable by all`,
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
    if (!existsSync(program)) refuse(key, `there is no program ${program}; install it in /usr/local/bin`);
    const unguarded = findWritableByOthers(program);
    if (unguarded) refuse(key, `it would run as root, but others can write ${unguarded}; install it in /usr/local/bin`);
    return [{ key: [...key, '0'], text: program }];
  });
}

/** Makes a config mean in /etc/steadyframe, and inside the sandbox, what it means where it lies. Writes nothing. */
export async function adoptConfig(file: string, options: AdoptOptions): Promise<Adopted> {
  const settings = checkConfig(file, { HOME: options.home, STATE_DIRECTORY: STATE_FOLDER });
  if (!isUnder(settings.state_dir, [STATE_FOLDER])) {
    refuse(
      ['state_dir'],
      `the service can write only ${STATE_FOLDER}; remove this key, and mount another disk there if you need one`,
    );
  }
  const { root } = settings.platform;
  const edits = hookEdits(settings);
  if (root !== '/') edits.push({ key: ['platform', 'root'], text: root });
  const copies = new Map<string, string>();
  for (const named of namedFiles(settings)) {
    // The config need not name this one, and the service can read it where it is.
    if (named.path === installerPasswordFile(file) && dirname(options.filesFolder) === dirname(resolve(file))) continue;
    const place = await placeFor(named, options);
    edits.push({ key: named.key, text: place });
    if (place !== named.path) copies.set(place, named.path);
  }
  return {
    config: editConfig(readFileSync(file, 'utf8'), edits),
    copies: [...copies].map(([to, from]) => ({ from, to })),
  };
}

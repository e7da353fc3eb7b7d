import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Settings } from './settings.js';
import { parseSource } from './source.js';

/** What `ProtectHome=yes` hides from the daemon. */
export const HOME_FOLDERS = ['/home', '/root', '/run/user'];

export interface NamedFile {
  key: string[];
  path: string;
}

export function isUnder(path: string, folders: string[]): boolean {
  return folders.some((folder) => `${path}/`.startsWith(`${folder}/`));
}

/** Every file that the settings ask the daemon to read. */
export function namedFiles({ model, cameras, mqtt, http }: Settings): NamedFile[] {
  const files = Object.entries(cameras).filter(([, { source }]) => parseSource(source).kind === 'file');
  const values: [string[], unknown][] = [
    ...(['path', 'labels', 'check_image'] as const).map((key): [string[], unknown] => [['model', key], model[key]]),
    ...files.map(([name, { source }]): [string[], unknown] => [['cameras', name, 'source'], source]),
    ...Object.entries(cameras).flatMap(([name, camera]) =>
      (['password_file', 'ca_file'] as const).map((key): [string[], unknown] => [['cameras', name, key], camera[key]]),
    ),
    ...Object.entries({ mqtt, http }).flatMap(([section, keys]) =>
      Object.entries(keys)
        .filter(([key]) => key.endsWith('_file'))
        .map(([key, value]): [string[], unknown] => [[section, key], value]),
    ),
  ];
  return values.flatMap(([key, path]) => (typeof path === 'string' && isAbsolute(path) ? [{ key, path }] : []));
}

/** Such a file is plainly there for its owner, so "no such file" alone would mislead. */
export function explainHiddenFiles(settings: Settings): string[] {
  return namedFiles(settings)
    .filter(({ path }) => isUnder(path, HOME_FOLDERS) && !existsSync(path))
    .map(
      ({ key, path }) =>
        `${key.join('.')}: the service cannot see home folders; move ${path} to /etc/steadyframe or /srv`,
    );
}

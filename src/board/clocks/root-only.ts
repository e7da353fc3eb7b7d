import { lstatSync, realpathSync, type Stats } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { UserError } from '../../common/errors.js';

const WRITABLE_BY_OTHERS = 0o022;
const STICKY = 0o1000;

export function requireRoot(command: string): void {
  if (process.geteuid?.() !== 0)
    throw new UserError('clocks_failed', 'changing clocks needs root', `run \`sudo steadyframe ${command}\``);
}

function hasTrustedOwner({ uid }: Stats): boolean {
  return uid === 0 || uid === process.geteuid?.();
}

/** Whether only root, or the current user, can write it. */
export function isRootOnly(path: string): boolean {
  const stats = lstatSync(path);
  return hasTrustedOwner(stats) && (stats.isSymbolicLink() || (stats.mode & WRITABLE_BY_OTHERS) === 0);
}

function foldersAbove(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}

/** Returns the file, or a folder above it, through which another user could replace it. A sticky folder is safe. */
export function findWritableByOthers(file: string): string | undefined {
  const paths = [resolve(file), realpathSync(file)];
  const protectsEntries = (folder: string): boolean => {
    const stats = lstatSync(folder);
    return isRootOnly(folder) || (hasTrustedOwner(stats) && (stats.mode & STICKY) !== 0);
  };
  return (
    paths.find((path) => !isRootOnly(path)) ?? paths.flatMap(foldersAbove).find((folder) => !protectsEntries(folder))
  );
}

import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { isLossless, type Losses, type RebuildReason } from './faults.js';
import { type Remains, salvage } from './salvage.js';
import { connect } from './schema.js';

// A database is never created, migrated or repaired in place. A new one is written as FILE.tmp and becomes FILE.new
// once it is complete. Only then is the old one taken away, so a kill at any moment leaves one of them whole.

function syncFolderOf(file: string): void {
  const folder = openSync(dirname(file), 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

function writeSuccessor(file: string, remains: Remains): Losses {
  const temporary = `${file}.tmp`;
  const clear = (): void => {
    for (const name of [temporary, `${temporary}-journal`]) rmSync(name, { force: true });
  };
  clear();
  const target = connect(temporary);
  try {
    target.pragma('cache_size = -512');
    const losses = salvage(remains, target);
    renameSync(temporary, `${file}.new`);
    syncFolderOf(file);
    return losses;
  } finally {
    target.close();
    clear();
  }
}

/** Close the old database afterwards, and then call `finishRebuild`. `keptAs` is where a damaged file now lies. */
export function rebuild(file: string, reason: RebuildReason, remains: Remains): Losses & { keptAs: string | null } {
  const losses = writeSuccessor(file, remains);
  if (!existsSync(file)) return { ...losses, keptAs: null };
  if (reason === 'outdated' && isLossless(losses)) {
    // The installer puts it back if the upgrade fails, as the older release cannot read the new format.
    remains.database?.pragma('wal_checkpoint(TRUNCATE)');
    renameSync(file, `${file}.previous`);
    return { ...losses, keptAs: null };
  }
  const keptAs = `${file}.corrupt-${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
  renameSync(file, keptAs);
  if (existsSync(`${file}-wal`)) renameSync(`${file}-wal`, `${keptAs}-wal`);
  return { ...losses, keptAs };
}

/** Puts a complete successor in place, if one waits. */
export function finishRebuild(file: string): void {
  if (existsSync(file) || !existsSync(`${file}.new`)) return;
  // SQLite would apply the old database's log to the new one.
  rmSync(`${file}-wal`, { force: true });
  renameSync(`${file}.new`, file);
  syncFolderOf(file);
}

import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { isLossless, type RebuildReason, type RebuildResult } from './faults.js';
import { type SalvageSources, salvage } from './salvage.js';
import { connect } from './schema.js';

// A database is never created, migrated or repaired in place. A new one is written as FILE.tmp and becomes FILE.new
// once it is complete. Only then is the old one moved, so a kill at any moment leaves one of the two intact.

function syncFolderOf(file: string): void {
  const folder = openSync(dirname(file), 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

function writeReplacement(file: string, sources: SalvageSources): RebuildResult {
  const temporary = `${file}.tmp`;
  const clear = (): void => {
    for (const name of [temporary, `${temporary}-journal`]) rmSync(name, { force: true });
  };
  clear();
  const target = connect(temporary);
  try {
    target.pragma('cache_size = -512');
    const result = salvage(sources, target);
    renameSync(temporary, `${file}.new`);
    syncFolderOf(file);
    return result;
  } finally {
    target.close();
    clear();
  }
}

/** Close the old database afterwards, and then call `finishRebuild`. `keptAs` is a damaged file's new path. */
export function rebuild(
  file: string,
  reason: RebuildReason,
  sources: SalvageSources,
): RebuildResult & { keptAs: string | null } {
  const result = writeReplacement(file, sources);
  if (!existsSync(file)) return { ...result, keptAs: null };
  if (reason === 'outdated' && isLossless(result)) {
    // The installer restores it if the upgrade fails, because the older release cannot read the new format.
    sources.database?.pragma('wal_checkpoint(TRUNCATE)');
    renameSync(file, `${file}.previous`);
    return { ...result, keptAs: null };
  }
  const keptAs = `${file}.corrupt-${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
  renameSync(file, keptAs);
  if (existsSync(`${file}-wal`)) renameSync(`${file}-wal`, `${keptAs}-wal`);
  return { ...result, keptAs };
}

/** Moves a complete replacement into place, if there is one. */
export function finishRebuild(file: string): void {
  if (existsSync(file) || !existsSync(`${file}.new`)) return;
  // SQLite would apply the old database's log to the new one.
  rmSync(`${file}-wal`, { force: true });
  renameSync(`${file}.new`, file);
  syncFolderOf(file);
}

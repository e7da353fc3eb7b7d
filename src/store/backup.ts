import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import type { StoredRecord } from './protocol.js';
import type { Summary } from './schema.js';

export const BACKUP_INTERVAL_S = 5;

/**
 * A second copy of everything but the events, in a plain file beside the database. It replaces damaged records, tells
 * how many events a destroyed database held, and gives the pauses when SQLite cannot open the database.
 */
export interface Backup {
  summary: Summary;
  records: StoredRecord[];
}

export function backupFileOf(databaseFile: string): string {
  return `${databaseFile}-backup`;
}

/** Null if it is missing or damaged. The file is a line of JSON, and a line with the CRC-32 of the first. */
export function readBackup(databaseFile: string): Backup | null {
  try {
    const [json = '', checksum] = readFileSync(backupFileOf(databaseFile), 'utf8').split('\n');
    return String(crc32(json)) === checksum ? JSON.parse(json) : null;
  } catch {
    return null;
  }
}

export function writeBackup(databaseFile: string, backup: Backup): void {
  const [file, json] = [backupFileOf(databaseFile), JSON.stringify(backup)];
  writeFileSync(`${file}.tmp`, `${json}\n${crc32(json)}\n`, { flush: true });
  renameSync(`${file}.tmp`, file);
}

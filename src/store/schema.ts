import { crc32 } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import type { StoredRecord } from './protocol.js';

export const STORE_FORMAT = 3;

/** The store's metadata. It is stored as one more record. */
export interface Summary {
  id: string;
  /** Counts transactions, which shows whether the database or its backup is newer. */
  commits: number;
  /** The number of other records, because checksums do not detect a missing one. Format 2 lacks it. */
  records?: number;
  /** The age clock (see `clockAtBootMs`) as of the last transaction. */
  boot_id: string | null;
  clock_at_boot_ms: number;
  clock_ms: number;
  removed_through: number;
  stored_through: number;
  outbox_bytes: number;
  dropped: number;
}

export const SUMMARY_KIND = 'summary';

export interface RecordRow {
  kind: StoredRecord['kind'] | typeof SUMMARY_KIND;
  key: string;
  json: string;
  intact: number;
}

export interface EventRow {
  position: number;
  added_ms: number;
  payload: string;
  intact: number;
}

export const CREATE_TABLES = `
  PRAGMA auto_vacuum = INCREMENTAL;
  PRAGMA user_version = ${STORE_FORMAT};
  CREATE TABLE records (
    kind TEXT NOT NULL, key TEXT NOT NULL, json TEXT NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (kind, key)
  ) STRICT;
  CREATE TABLE outbox (
    position INTEGER PRIMARY KEY, added_ms REAL NOT NULL, payload TEXT NOT NULL, checksum INTEGER NOT NULL
  ) STRICT;`;

export const WRITE_RECORD = 'REPLACE INTO records VALUES (@kind, @key, @json, crc32(@kind, @key, @json))';
export const WRITE_EVENT =
  'INSERT INTO outbox VALUES (@position, @added_ms, @payload, crc32(@position, @added_ms, @payload))';
export const READ_RECORDS = 'SELECT kind, key, json, checksum IS crc32(kind, key, json) AS intact FROM records';
export const COUNT_RECORDS = `SELECT count(*) FROM records WHERE kind != '${SUMMARY_KIND}'`;
export const READ_EVENTS =
  'SELECT position, added_ms, payload, checksum IS crc32(position, added_ms, payload) AS intact FROM outbox';

/** Queries that read each released format as current rows. An older database is migrated by rebuilding it from them. */
export const READERS: Record<number, { records: string[]; events: string }> = {
  2: {
    records: [
      `SELECT '${SUMMARY_KIND}' AS kind, '' AS key, 1 AS intact, json_object(
         'id', id, 'commits', 0, 'boot_id', boot_id, 'clock_at_boot_ms', clock_at_boot_ms, 'clock_ms', clock_ms,
         'removed_through', removed_through, 'stored_through', stored_through, 'outbox_bytes', outbox_bytes,
         'dropped', dropped) AS json FROM store`,
      "SELECT 'baselines' AS kind, key, json, json_valid(json) AS intact FROM baselines",
      "SELECT 'line_totals' AS kind, key, json, json_valid(json) AS intact FROM line_totals",
    ],
    events: 'SELECT position, added_ms, payload, json_valid(payload) AS intact FROM outbox',
  },
  [STORE_FORMAT]: { records: [READ_RECORDS], events: READ_EVENTS },
};

export function connect(file: string): Sqlite.Database {
  const checksum = (...columns: unknown[]): number => crc32(columns.join('\n'));
  return new Sqlite(file, { timeout: 0 }).function('crc32', { varargs: true, deterministic: true }, checksum);
}

export function formatOf(sqlite: Sqlite.Database): number {
  return sqlite.pragma('user_version', { simple: true }) as number;
}

export function summaryRow(summary: Summary): Omit<RecordRow, 'intact'> {
  return { kind: SUMMARY_KIND, key: '', json: JSON.stringify(summary) };
}

/** Skips damaged rows. `complete` means that no row is damaged or missing. */
export function parseRows(rows: RecordRow[]): { summary: Summary | null; records: StoredRecord[]; complete: boolean } {
  const intact = rows.filter((row) => row.intact);
  const summary: Summary | null = JSON.parse(intact.find(({ kind }) => kind === SUMMARY_KIND)?.json ?? 'null');
  const records = intact.flatMap(({ kind, key, json }) => (kind === SUMMARY_KIND ? [] : { kind, key, json }));
  const distinct = new Set(records.map(({ kind, key }) => `${kind} ${key}`)).size;
  const complete = summary !== null && intact.length === rows.length && distinct === (summary.records ?? distinct);
  return { summary, records, complete };
}

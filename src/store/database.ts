import Sqlite from 'better-sqlite3';
import { clockAtBootMs } from './age-clock.js';
import type { Backup } from './backup.js';
import { NewerFormatError } from './faults.js';
import type { Changes, Contents, Cursor, OutboxLimits, StoredRecord } from './protocol.js';
import type { EventRow, RecordRow, Summary } from './schema.js';
import {
  COUNT_RECORDS,
  connect,
  formatOf,
  parseRows,
  READ_EVENTS,
  READ_RECORDS,
  READERS,
  STORE_FORMAT,
  SUMMARY_KIND,
  summaryRow,
  WRITE_EVENT,
  WRITE_RECORD,
} from './schema.js';

/** A power cut takes at most this much off the age of the waiting events. */
const CLOCK_SAVE_INTERVAL_MS = 600_000;
const SPARE_PAGES_KEPT = 64;

const PRAGMAS = [
  'journal_mode = WAL',
  // Anything less lets a power cut undo a commit.
  'synchronous = FULL',
  'wal_autocheckpoint = 256',
  'journal_size_limit = 1048576',
  'cache_size = -512',
  'temp_store = MEMORY',
];

export interface Machine {
  bootId: string | null;
  monotonicMs(): number;
}

/** One connection to the database. Every method may wait for the disk, or throw what SQLite throws. */
export class StoreDatabase {
  readonly sqlite: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private clockAtBootMs = 0;
  private written = false;

  constructor(
    file: string,
    private readonly machine: Machine,
  ) {
    this.sqlite = connect(file);
  }

  /** Checks the file and every row. False if it is of an older format. */
  prepare(backup: Backup | null): boolean {
    const { sqlite, machine } = this;
    // Keeps other programs out, and spares the mapped index file, which a full disk can turn into a crash.
    sqlite.pragma('locking_mode = EXCLUSIVE');
    const format = formatOf(sqlite);
    if (format > STORE_FORMAT) throw new NewerFormatError(`format ${format}; this release knows ${STORE_FORMAT}`);
    if (!READERS[format]) throw corruption();
    for (const pragma of PRAGMAS) sqlite.pragma(pragma);
    if (sqlite.pragma('integrity_check(1)', { simple: true }) !== 'ok') throw corruption();
    if (format < STORE_FORMAT) return false;

    this.records();
    const summary = this.summary();
    const intactEvents = this.statement(`SELECT count(*) FROM (${READ_EVENTS}) WHERE intact`).pluck().get();
    if (intactEvents !== summary.stored_through - summary.removed_through) throw corruption();
    if (backup?.summary.id === summary.id && backup.summary.commits > summary.commits) throw corruption();
    this.clockAtBootMs = clockAtBootMs(summary, machine.bootId, machine.monotonicMs());
    return true;
  }

  /** Writes nothing when there is nothing to change, unless the last try failed: then a write is the test. */
  save(changes: Changes, cursor: Cursor): Summary {
    const summary = this.summary();
    const acknowledgedThrough = cursor.storeId === summary.id ? cursor.acknowledgedThrough : 0;
    const clockMs = this.clockAtBootMs + this.machine.monotonicMs();
    const waiting = summary.stored_through > summary.removed_through;
    const due =
      !this.written ||
      changes.events.length + changes.records.length + changes.dropped > 0 ||
      acknowledgedThrough > summary.removed_through ||
      (waiting && clockMs - summary.clock_ms > CLOCK_SAVE_INTERVAL_MS) ||
      this.excess(summary, changes.limits, clockMs) > 0;
    if (!due) return summary;

    this.written = false;
    this.sqlite.transaction(() => {
      this.removeThrough(summary, acknowledgedThrough);
      this.append(summary, changes);
      const excess = this.excess(summary, changes.limits, clockMs);
      this.removeThrough(summary, summary.removed_through + excess);
      summary.dropped += excess + changes.dropped;
      for (const record of changes.records) this.saveRecord(record);
      if (changes.records.length > 0) summary.records = this.statement(COUNT_RECORDS).pluck().get() as number;
      summary.commits++;
      summary.boot_id = this.machine.bootId;
      summary.clock_at_boot_ms = this.clockAtBootMs;
      summary.clock_ms = clockMs;
      this.statement(WRITE_RECORD).run(summaryRow(summary));
      if (summary.outbox_bytes === 0) this.giveBackSpace();
    })();
    this.written = true;
    return summary;
  }

  read(cursor: Cursor): Contents {
    const { id, removed_through, stored_through, dropped } = this.summary();
    const known = cursor.storeId === id;
    const readThrough = Math.max(removed_through, known ? cursor.readThrough : 0);
    const wanted = Math.max(0, Math.min(cursor.wanted, stored_through - readThrough));
    const next = this.statement(`${READ_EVENTS} WHERE position > ? AND position <= ? ORDER BY position`);
    const rows = next.all(readThrough, readThrough + wanted) as EventRow[];
    if (rows.filter(({ intact }) => intact).length !== wanted) throw corruption();
    return {
      storeId: id,
      removedThrough: removed_through,
      storedThrough: stored_through,
      dropped,
      events: rows.map(({ position, payload }) => ({ position, payload })),
      records: known ? [] : this.records(),
    };
  }

  /** In the order in which they were last written. */
  records(): StoredRecord[] {
    const rows = this.statement(`${READ_RECORDS} ORDER BY rowid`).all() as RecordRow[];
    const { records, complete } = parseRows(rows);
    if (!complete) throw corruption();
    return records;
  }

  private append(summary: Summary, { events }: Changes): void {
    const insert = this.statement(WRITE_EVENT);
    for (const { payload, addedMs } of events) {
      insert.run({ position: ++summary.stored_through, added_ms: this.clockAtBootMs + addedMs, payload });
      summary.outbox_bytes += Buffer.byteLength(payload);
    }
  }

  private removeThrough(summary: Summary, wantedPosition: number): void {
    const position = Math.min(wantedPosition, summary.stored_through);
    if (position <= summary.removed_through) return;
    const bytes = this.statement('SELECT total(octet_length(payload)) FROM outbox WHERE position <= ?').pluck();
    const emptied = position === summary.stored_through;
    summary.outbox_bytes = emptied ? 0 : summary.outbox_bytes - (bytes.get(position) as number);
    summary.removed_through = position;
    this.statement('DELETE FROM outbox WHERE position <= ?').run(position);
  }

  /** How many of the oldest events have to go for the rest to be within the limits. */
  private excess(summary: Summary, { maxBytes, maxAgeMs }: OutboxLimits, clockMs: number): number {
    const oldestFirst = this.statement('SELECT added_ms, octet_length(payload) FROM outbox ORDER BY position').raw();
    let [count, bytesLeft] = [0, summary.outbox_bytes];
    for (const [addedMs, bytes] of oldestFirst.iterate() as Iterable<[number, number]>) {
      if (bytesLeft <= maxBytes && clockMs - addedMs <= maxAgeMs) break;
      bytesLeft -= bytes;
      count++;
    }
    return count;
  }

  private giveBackSpace(): void {
    const sparePages = this.statement('PRAGMA freelist_count').pluck().get() as number;
    if (sparePages > SPARE_PAGES_KEPT) this.sqlite.exec('PRAGMA incremental_vacuum');
  }

  private saveRecord(record: StoredRecord): void {
    const { kind, key, json } = record;
    if (json === null) this.statement('DELETE FROM records WHERE kind = ? AND key = ?').run(kind, key);
    else this.statement(WRITE_RECORD).run(record);
  }

  private summary(): Summary {
    const { summary } = parseRows(this.statement(`${READ_RECORDS} WHERE kind = ?`).all(SUMMARY_KIND) as RecordRow[]);
    if (!summary) throw corruption();
    return summary;
  }

  private statement(sql: string): Sqlite.Statement {
    const statement = this.statements.get(sql) ?? this.sqlite.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}

function corruption(): Error {
  return new Sqlite.SqliteError('the database fails its check', 'SQLITE_CORRUPT');
}

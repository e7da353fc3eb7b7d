import Sqlite from 'better-sqlite3';
import { clockAtBootMs, type SavedClock } from './age-clock.js';
import type { Changes, Contents, Cursor, OutboxLimits, StoredEvent, StoredRecord } from './protocol.js';
import { RECORD_TABLES } from './protocol.js';
import { formatOf, migrate, STORE_FORMAT } from './schema.js';
import { NewerFormatError } from './trouble.js';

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

interface Summary extends SavedClock {
  id: string;
  removed_through: number;
  stored_through: number;
  outbox_bytes: number;
  dropped: number;
}

export interface Machine {
  bootId: string | null;
  monotonicMs(): number;
}

/** One connection to the database. Every method may wait for the disk, or throw what SQLite throws. */
export class StoreDatabase {
  private readonly sqlite: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private clockAtBootMs = 0;
  private written = false;

  constructor(
    file: string,
    private readonly machine: Machine,
  ) {
    this.sqlite = new Sqlite(file, { timeout: 0 });
  }

  /** Checks the file, and brings it to this release's format. */
  prepare(): void {
    const { sqlite, machine } = this;
    // Keeps a second daemon out, and spares the mapped index file, which a full disk can turn into a crash.
    sqlite.pragma('locking_mode = EXCLUSIVE');
    const format = formatOf(sqlite);
    if (format > STORE_FORMAT) throw new NewerFormatError(`format ${format}; this release knows ${STORE_FORMAT}`);
    // Only a new database takes this, and only before the journal mode is set.
    if (format === 0) sqlite.pragma('auto_vacuum = INCREMENTAL');
    for (const pragma of PRAGMAS) sqlite.pragma(pragma);
    if (sqlite.pragma('quick_check(1)', { simple: true }) !== 'ok') throw corruption();
    try {
      migrate(sqlite);
      this.clockAtBootMs = clockAtBootMs(this.summary(), machine.bootId, machine.monotonicMs());
    } catch (error) {
      // The file is sound, but its tables are not those of its format.
      throw error instanceof Sqlite.SqliteError && error.code === 'SQLITE_ERROR' ? corruption() : error;
    }
  }

  close(): void {
    this.sqlite.close();
  }

  /** Writes nothing when there is nothing to change, unless the last try failed: then a write is the test. */
  save(changes: Changes, cursor: Cursor): void {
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
    if (!due) return;

    this.written = false;
    this.sqlite.transaction(() => {
      this.removeThrough(summary, acknowledgedThrough);
      this.append(summary, changes);
      const excess = this.excess(summary, changes.limits, clockMs);
      this.removeThrough(summary, summary.removed_through + excess);
      summary.dropped += excess + changes.dropped;
      for (const record of changes.records) this.saveRecord(record);
      this.saveSummary({ ...summary, clock_ms: clockMs });
      if (summary.outbox_bytes === 0) this.giveBackSpace();
    })();
    this.written = true;
  }

  read(cursor: Cursor): Contents {
    const { id, removed_through, stored_through, dropped } = this.summary();
    const known = cursor.storeId === id;
    const next = this.statement('SELECT position, payload FROM outbox WHERE position > ? ORDER BY position LIMIT ?');
    const readThrough = Math.max(removed_through, known ? cursor.readThrough : 0);
    const events = next.all(readThrough, cursor.wanted) as StoredEvent[];
    return {
      storeId: id,
      removedThrough: removed_through,
      // Rows that were deleted by hand must not be waited for.
      storedThrough: events.length < cursor.wanted ? (events.at(-1)?.position ?? readThrough) : stored_through,
      dropped,
      events,
      records: known ? [] : this.allRecords(),
    };
  }

  private append(summary: Summary, { events }: Changes): void {
    const insert = this.statement('INSERT INTO outbox VALUES (?, ?, ?)');
    for (const { payload, addedMs } of events) {
      insert.run(++summary.stored_through, this.clockAtBootMs + addedMs, payload);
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

  private saveRecord({ table, key, json }: StoredRecord): void {
    if (json === null) this.statement(`DELETE FROM ${table} WHERE key = ?`).run(key);
    else this.statement(`REPLACE INTO ${table} VALUES (?, ?)`).run(key, json);
  }

  /** In the order in which they were last written. */
  private allRecords(): StoredRecord[] {
    return RECORD_TABLES.flatMap((table) => {
      const sound = this.statement(
        `SELECT ? AS "table", key, json FROM ${table} WHERE json_valid(json) ORDER BY rowid`,
      );
      return sound.all(table) as StoredRecord[];
    });
  }

  private summary(): Summary {
    const summary = this.statement('SELECT * FROM store').get();
    if (!summary) throw corruption();
    return summary as Summary;
  }

  private saveSummary(summary: Summary): void {
    this.statement(
      `UPDATE store SET boot_id = @boot_id, clock_at_boot_ms = @clock_at_boot_ms, clock_ms = @clock_ms,
         removed_through = @removed_through, stored_through = @stored_through, outbox_bytes = @outbox_bytes,
         dropped = @dropped`,
    ).run({ ...summary, boot_id: this.machine.bootId, clock_at_boot_ms: this.clockAtBootMs });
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

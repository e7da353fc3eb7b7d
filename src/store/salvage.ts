import { randomBytes } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import type { Backup } from './backup.js';
import { isUnreadable, type RebuildResult } from './faults.js';
import type { Cursor, StoredRecord } from './protocol.js';
import type { EventRow, RecordRow, Summary } from './schema.js';
import {
  COUNT_RECORDS,
  CREATE_TABLES,
  formatOf,
  parseRows,
  READERS,
  STORE_FORMAT,
  summaryRow,
  WRITE_EVENT,
  WRITE_RECORD,
} from './schema.js';

/** Ends the search for events when a damaged position has made the range enormous. */
const MAX_UNREADABLE_IN_A_ROW = 100_000;

/** Everything that a new database can be rebuilt from. */
export interface SalvageSources {
  database: Database | null;
  backup: Backup | null;
  /** From the last transaction, if this process made it. */
  summary: Summary | null;
  cursor: Cursor | null;
}

export const NO_SOURCES: SalvageSources = { database: null, backup: null, summary: null, cursor: null };

/** Returns undefined if the database is damaged. Other errors are thrown, so that a transient one loses no data. */
function tryReading<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (isUnreadable(error)) return undefined;
    throw error;
  }
}

/** Reads as many rows as possible from a database of any released format. */
class SalvageReader {
  private readonly queries;

  constructor(private readonly database: Database | null) {
    // Without this, SQLite reads nothing from a file that is shorter than its header says.
    database?.unsafeMode().pragma('writable_schema = ON');
    const format = database && tryReading(() => formatOf(database));
    this.queries = READERS[format ?? STORE_FORMAT] ?? READERS[STORE_FORMAT];
  }

  records(): { rows: RecordRow[]; complete: boolean } {
    const { database, queries } = this;
    const rows: RecordRow[] = [];
    if (!database || !queries) return { rows, complete: false };
    const scan = (sql: string): true | undefined =>
      tryReading(() => {
        for (const row of database.prepare<[], RecordRow>(sql).iterate()) rows.push(row);
        return true;
      });
    const unfinished = queries.records.filter((sql) => !scan(`${sql} ORDER BY rowid`));
    for (const sql of unfinished) scan(`${sql} ORDER BY rowid DESC`);
    return { rows, complete: unfinished.length === 0 };
  }

  /** Null for an empty outbox. */
  position(end: 'min' | 'max'): number | null | undefined {
    const sql = `SELECT ${end}(position) FROM outbox`;
    return tryReading(() => this.database?.prepare<[], number | null>(sql).pluck().get());
  }

  /** Looks up each event separately, because a scan would stop at the first bad page. */
  *events(after: number, through: number): Generator<EventRow> {
    const sql = `${this.queries?.events} WHERE position = ?`;
    const lookUp = tryReading(() => this.database?.prepare<[number], EventRow>(sql));
    let lastFound = after;
    for (let position = after + 1; lookUp && position <= through; position++) {
      const row = tryReading(() => lookUp.get(position));
      if (row?.intact) {
        lastFound = position;
        yield row;
      } else if (position - lastFound > MAX_UNREADABLE_IN_A_ROW) return;
    }
  }
}

/** Creates a new database's tables, and copies into them everything that can be read from the old one. */
export function salvage(sources: SalvageSources, target: Database): RebuildResult {
  const reader = new SalvageReader(sources.database);
  const { rows, complete: allRead } = reader.records();
  const read = parseRows(rows);
  const current = sources.summary ?? read.summary;
  const backup = !current || current.id === sources.backup?.summary.id ? sources.backup : null;
  // A damaged or missing write-ahead log leaves a valid database that lacks its last transactions.
  const isBehind = current !== null && backup !== null && backup.summary.commits > current.commits;
  const old = isBehind ? backup.summary : (current ?? backup?.summary);
  const complete = allRead && read.complete && !isBehind;
  const records: StoredRecord[] = [...(complete ? [] : (backup?.records ?? [])), ...(isBehind ? [] : read.records)];

  let [after, through] = [old?.removed_through ?? 0, old?.stored_through ?? 0];
  if (!current) {
    // The backup may be some seconds old, so the rows take precedence.
    const first = reader.position('min');
    through = Math.max(through, reader.position('max') ?? 0);
    after = first === null ? through : Math.max(after, (first ?? 1) - 1);
  }
  if (sources.cursor?.storeId === old?.id) after = Math.max(after, sources.cursor?.acknowledgedThrough ?? 0);
  const waiting = Math.max(0, through - after);

  const summary: Summary = {
    // Positions start again from 1, so the daemon must see it as a different database.
    id: randomBytes(8).toString('hex'),
    commits: 0,
    boot_id: old?.boot_id ?? null,
    clock_at_boot_ms: old?.clock_at_boot_ms ?? 0,
    clock_ms: old?.clock_ms ?? 0,
    removed_through: 0,
    stored_through: 0,
    outbox_bytes: 0,
    dropped: old?.dropped ?? 0,
  };
  target.exec(CREATE_TABLES);
  const [writeEvent, writeRecord] = [target.prepare(WRITE_EVENT), target.prepare(WRITE_RECORD)];
  target.transaction(() => {
    for (const { added_ms, payload } of reader.events(after, through)) {
      writeEvent.run({ position: ++summary.stored_through, added_ms, payload });
      summary.outbox_bytes += Buffer.byteLength(payload);
      summary.clock_ms = Math.max(summary.clock_ms, added_ms);
    }
    summary.dropped += waiting - summary.stored_through;
    for (const record of records) writeRecord.run(record);
    summary.records = target.prepare<[], number>(COUNT_RECORDS).pluck().get();
    writeRecord.run(summaryRow(summary));
  })();

  // A daemon that has been running has every record in memory, and writes them again.
  const recordsKept = complete || sources.summary !== null;
  return {
    eventsKept: summary.stored_through,
    eventsLost: old || waiting > 0 ? waiting - summary.stored_through : null,
    records: recordsKept ? 'kept' : backup ? 'from_backup' : 'lost',
    damagedTotals: rows.flatMap(({ kind, key, intact }) => (kind === 'line_totals' && !intact ? key : [])),
  };
}

import { randomBytes } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import type { Backup } from './backup.js';
import { isUnreadable, type Losses } from './faults.js';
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

/** Ends the search for events when a damaged position has made its range absurd. */
const MAX_UNREADABLE_IN_A_ROW = 100_000;

/** All that is left of a store. */
export interface Remains {
  database: Database | null;
  backup: Backup | null;
  /** As of the last transaction, if this process made it. */
  summary: Summary | null;
  cursor: Cursor | null;
}

export const NO_REMAINS: Remains = { database: null, backup: null, summary: null, cursor: null };

/** Undefined where the database is damaged. A passing I/O error is thrown, as it must not cost any data. */
function tryReading<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (isUnreadable(error)) return undefined;
    throw error;
  }
}

/** Reads the rows of a database of any released format, as far as it allows. */
class Source {
  private readonly reader;

  constructor(private readonly database: Database | null) {
    // Without this, SQLite reads nothing of a file that is shorter than its header says.
    database?.unsafeMode().pragma('writable_schema = ON');
    const format = database && tryReading(() => formatOf(database));
    this.reader = READERS[format ?? STORE_FORMAT] ?? READERS[STORE_FORMAT];
  }

  records(): { rows: RecordRow[]; complete: boolean } {
    const { database, reader } = this;
    const rows: RecordRow[] = [];
    if (!database || !reader) return { rows, complete: false };
    const scan = (sql: string): true | undefined =>
      tryReading(() => {
        for (const row of database.prepare<[], RecordRow>(sql).iterate()) rows.push(row);
        return true;
      });
    const unfinished = reader.records.filter((sql) => !scan(`${sql} ORDER BY rowid`));
    for (const sql of unfinished) scan(`${sql} ORDER BY rowid DESC`);
    return { rows, complete: unfinished.length === 0 };
  }

  /** Null for an empty outbox. */
  position(end: 'min' | 'max'): number | null | undefined {
    const sql = `SELECT ${end}(position) FROM outbox`;
    return tryReading(() => this.database?.prepare<[], number | null>(sql).pluck().get());
  }

  /** One look-up for each, since a scan would end at the first bad page. */
  *events(after: number, through: number): Generator<EventRow> {
    const sql = `${this.reader?.events} WHERE position = ?`;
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

/** Makes the tables of a new database, and copies into them all that can be read of the old one. */
export function salvage(remains: Remains, target: Database): Losses {
  const source = new Source(remains.database);
  const { rows, complete: allRead } = source.records();
  const read = parseRows(rows);
  const own = remains.summary ?? read.summary;
  const backup = !own || own.id === remains.backup?.summary.id ? remains.backup : null;
  // A damaged or missing write-ahead log leaves a sound database that lacks its last transactions.
  const isBehind = own !== null && backup !== null && backup.summary.commits > own.commits;
  const old = isBehind ? backup.summary : (own ?? backup?.summary);
  const complete = allRead && read.complete && !isBehind;
  const records: StoredRecord[] = [...(complete ? [] : (backup?.records ?? [])), ...(isBehind ? [] : read.records)];

  let [after, through] = [old?.removed_through ?? 0, old?.stored_through ?? 0];
  if (!own) {
    // The backup may be some seconds old, so the rows know better.
    const first = source.position('min');
    through = Math.max(through, source.position('max') ?? 0);
    after = first === null ? through : Math.max(after, (first ?? 1) - 1);
  }
  if (remains.cursor?.storeId === old?.id) after = Math.max(after, remains.cursor?.acknowledgedThrough ?? 0);
  const waiting = Math.max(0, through - after);

  const summary: Summary = {
    // Positions start again, so it is another database to the daemon.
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
    for (const { added_ms, payload } of source.events(after, through)) {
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
  const recordsKept = complete || remains.summary !== null;
  return {
    eventsKept: summary.stored_through,
    eventsLost: old || waiting > 0 ? waiting - summary.stored_through : null,
    records: recordsKept ? 'kept' : backup ? 'from_backup' : 'lost',
    damagedTotals: rows.flatMap(({ kind, key, intact }) => (kind === 'line_totals' && !intact ? key : [])),
  };
}

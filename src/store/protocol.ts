import type { Trouble } from './faults.js';

/** Each kind of record maps text keys to JSON values. A new kind needs no new format. */
export type RecordKind = 'baselines' | 'line_totals' | 'pauses' | 'closing_events' | 'counters';

export interface OutboxLimits {
  maxBytes: number;
  maxAgeMs: number;
}

export interface NewEvent {
  payload: string;
  /** On the monotonic clock. */
  addedMs: number;
}

export interface StoredEvent {
  /** Rises by one with each event, and is never used twice in one database. */
  position: number;
  payload: string;
}

export interface StoredRecord {
  kind: RecordKind;
  key: string;
  /** Null removes the record. */
  json: string | null;
}

/** What goes to the disk in one transaction. */
export interface Changes {
  limits: OutboxLimits;
  events: NewEvent[];
  /** Events that were dropped outside the database since the last changes were saved. */
  dropped: number;
  records: StoredRecord[];
}

/** How far the daemon has come in one database. In any other it means nothing. */
export interface Cursor {
  storeId: string | null;
  acknowledgedThrough: number;
  readThrough: number;
  wanted: number;
}

export interface Request {
  cursor: Cursor;
  /** Null only reads. */
  changes: Changes | null;
  close: boolean;
}

export interface Contents {
  storeId: string;
  /** The outbox holds the positions after `removedThrough`, up to `storedThrough`. */
  removedThrough: number;
  storedThrough: number;
  dropped: number;
  events: StoredEvent[];
  /** Given once, when the cursor is for another database. */
  records: StoredRecord[];
}

export interface Reply {
  saved: boolean;
  trouble: Trouble | null;
  /** Null while the database cannot be read. */
  contents: Contents | null;
}

import type { Database } from 'better-sqlite3';

/** Step N takes format N to N + 1. A released step never changes, so that every old database still opens. */
const MIGRATIONS = [
  `CREATE TABLE store (
     id TEXT NOT NULL,
     boot_id TEXT,
     clock_at_boot_ms REAL NOT NULL DEFAULT 0,
     clock_ms REAL NOT NULL DEFAULT 0,
     removed_through INTEGER NOT NULL DEFAULT 0,
     stored_through INTEGER NOT NULL DEFAULT 0,
     outbox_bytes INTEGER NOT NULL DEFAULT 0,
     dropped INTEGER NOT NULL DEFAULT 0
   ) STRICT;
   INSERT INTO store (id) VALUES (hex(randomblob(8)));
   CREATE TABLE outbox (position INTEGER PRIMARY KEY, added_ms REAL NOT NULL, payload TEXT NOT NULL) STRICT;
   CREATE TABLE baselines (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;`,
  'CREATE TABLE line_totals (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;',
];

export const STORE_FORMAT = MIGRATIONS.length;

export function formatOf(database: Database): number {
  return database.pragma('user_version', { simple: true }) as number;
}

/** All the steps or none: a power cut in the middle leaves the old format. */
export function migrate(database: Database, migrations: readonly string[] = MIGRATIONS): void {
  const steps = migrations.slice(formatOf(database));
  if (steps.length === 0) return;
  database.transaction(() => {
    for (const step of steps) database.exec(step);
    database.pragma(`user_version = ${migrations.length}`);
  })();
}

-- A store of format 2. Never change this file: add one for each new format.
PRAGMA user_version = 2;
CREATE TABLE store (
  id TEXT NOT NULL,
  boot_id TEXT,
  clock_at_boot_ms REAL NOT NULL DEFAULT 0,
  clock_ms REAL NOT NULL DEFAULT 0,
  removed_through INTEGER NOT NULL DEFAULT 0,
  stored_through INTEGER NOT NULL DEFAULT 0,
  outbox_bytes INTEGER NOT NULL DEFAULT 0,
  dropped INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TABLE outbox (position INTEGER PRIMARY KEY, added_ms REAL NOT NULL, payload TEXT NOT NULL) STRICT;
CREATE TABLE baselines (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;
CREATE TABLE line_totals (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;
INSERT INTO store VALUES ('0123456789ABCDEF', 'an earlier boot', 0, 60000, 7, 8, 9, 3);
INSERT INTO outbox VALUES (8, 59000, '{"seq":8}');
INSERT INTO baselines VALUES ('model', '{"ms":4.6}');
INSERT INTO line_totals VALUES ('gate/door', '{"in":{"person":41},"out":{}}');

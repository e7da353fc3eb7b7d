import { closeSync, openSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import t from 'tap';
import { Keeper } from '../../dist/store/keeper.js';
import { formatOf, migrate, STORE_FORMAT } from '../../dist/store/schema.js';
import { scratchFolder } from '../support/cli.js';

const HOUR_MS = 3_600_000;
const NOWHERE = { storeId: null, acknowledgedThrough: 0, readThrough: 0, wanted: 10_000 };

/** A keeper on a machine whose clock and boots the test decides. */
function setUp(t, limits = {}) {
  const folder = scratchFolder(t);
  const file = join(folder, 'steadyframe.db');
  const rig = { folder, file, nowMs: 1000, cursor: NOWHERE };
  let keeper;
  rig.open = (bootId = 'first') => {
    keeper = new Keeper(file, { bootId, monotonicMs: () => rig.nowMs });
  };
  rig.save = (payloads = [], { close = false, records = [] } = {}) => {
    const events = payloads.map((payload) => ({ payload, addedMs: rig.nowMs }));
    const changes = { limits: { maxBytes: 1e9, maxAgeMs: 10 * HOUR_MS, ...limits }, events, dropped: 0, records };
    const reply = keeper.handle({ cursor: rig.cursor, changes, close });
    return { ...reply, ...reply.contents, payloads: reply.contents?.events.map(({ payload }) => payload) };
  };
  rig.close = () => rig.save([], { close: true });
  rig.files = () => readdirSync(folder).map((name) => [name, statSync(join(folder, name), { bigint: true }).mtimeNs]);
  rig.setAside = () => readdirSync(folder).filter((name) => name.includes('corrupt'));
  rig.open();
  t.teardown(() => keeper.handle({ cursor: NOWHERE, changes: null, close: true }));
  return rig;
}

const many = (count) => Array.from({ length: count }, (_, index) => String(index).padEnd(400));

t.test('events stay until acknowledged, and their space is then given back', async (t) => {
  const rig = setUp(t);
  const { storeId } = rig.save(many(5000));
  rig.cursor = { ...NOWHERE, storeId: 'another', acknowledgedThrough: 5000 };
  t.equal(rig.save().payloads.length, 5000, 'positions in another database remove nothing');
  rig.cursor = { ...NOWHERE, storeId, acknowledgedThrough: 4998 };
  rig.close();
  rig.open();
  t.strictSame(rig.save().payloads, many(5000).slice(-2));
  rig.cursor.acknowledgedThrough = 5000;
  t.match(rig.close(), { removedThrough: 5000, storedThrough: 5000, dropped: 0 });
  t.ok(statSync(rig.file).size < 300_000);
});

t.test('past the size limit the oldest go, and the count outlives a restart', async (t) => {
  const rig = setUp(t, { maxBytes: 6 });
  t.match(rig.save(['aa', 'bb', 'é']), { dropped: 0, payloads: ['aa', 'bb', 'é'] });
  rig.save(['ddd']);
  rig.close();
  rig.open();
  const { dropped, payloads } = rig.save();
  t.strictSame({ dropped, payloads }, { dropped: 2, payloads: ['é', 'ddd'] });
});

t.test('age is the time that the machine was on, through restarts and boots', async (t) => {
  const rig = setUp(t);
  rig.nowMs = 500 * HOUR_MS;
  rig.save(['old']);
  rig.close();
  rig.nowMs += 4 * HOUR_MS;
  rig.open('first');
  rig.save(['new']);
  // Nothing happens for an hour, and then the power goes.
  rig.nowMs += HOUR_MS;
  rig.close();

  rig.nowMs = 4.9 * HOUR_MS;
  rig.open('second');
  t.strictSame(rig.save().payloads, ['old', 'new']);
  rig.nowMs = 5.1 * HOUR_MS;
  t.strictSame(rig.close().payloads, ['new']);

  rig.nowMs = 900 * HOUR_MS;
  rig.open(null);
  t.strictSame(rig.save().payloads, ['new'], 'where boots cannot be told apart, only running time counts');
  rig.nowMs += 4 * HOUR_MS;
  t.match(rig.save(), { dropped: 2, removedThrough: 2 });
});

t.test('with nothing to change, nothing is written', async (t) => {
  const rig = setUp(t);
  rig.save(['waits']);
  const wal = () => readFileSync(`${rig.file}-wal`);
  const before = wal();
  for (let second = 0; second < 300; second++, rig.nowMs += 1000) rig.save();
  t.ok(wal().equals(before));
  rig.save(['more']);
  t.notOk(wal().equals(before));
});

t.test('a corrupt database is set aside whole, and a new one begun', async (t) => {
  const overwrite = (file, offset) => {
    const descriptor = openSync(file, 'r+');
    writeSync(descriptor, Buffer.alloc(8192, 0xa5), 0, 8192, offset);
    closeSync(descriptor);
  };
  const damages = {
    'not a database': (file) => writeFileSync(file, 'hello '.repeat(1000)),
    'a bad header': (file) => overwrite(file, 0),
    'bad pages': (file) => overwrite(file, 200_000),
    'cut short': (file) => writeFileSync(file, readFileSync(file).subarray(0, 100_000)),
    'a table gone': (file) => new Sqlite(file).exec('DROP TABLE store').close(),
  };
  for (const [name, damage] of Object.entries(damages)) {
    const rig = setUp(t);
    rig.save(many(1000), { close: true });
    damage(rig.file);
    const damaged = readFileSync(rig.file);
    rig.open();
    const { saved, trouble, payloads } = rig.save(['new']);
    t.strictSame([saved, trouble.kind, payloads], [true, 'corrupt', ['new']], name);
    const kept = join(rig.folder, rig.setAside().sort()[0]);
    t.ok(readFileSync(kept).equals(damaged) && trouble.evidence.includes(kept));
    if (name === 'bad pages') rmSync(kept);
    else rig.nowMs += 601_000;
    t.equal(rig.save().trouble, null, 'the report ends with the file, or after ten minutes');
  }
});

t.test('a database from a newer release is left untouched, and used no more than that', async (t) => {
  const rig = setUp(t);
  rig.save(['theirs'], { close: true });
  new Sqlite(rig.file).exec(`PRAGMA user_version = ${STORE_FORMAT + 1}`).close();
  const [bytes, files] = [readFileSync(rig.file), rig.files()];
  rig.open();
  t.match(rig.save(['ours']), { saved: false, contents: null, trouble: { kind: 'newer_format' } });
  t.ok(readFileSync(rig.file).equals(bytes));
  t.strictSame(rig.files(), files);

  rmSync(rig.file);
  rig.nowMs += 10_000;
  t.match(rig.save(['ours']), { saved: true, trouble: null, payloads: ['ours'] });
});

const BASELINE = { table: 'baselines', key: 'model', json: '{"ms":4.6}' };
const LINE_TOTAL = { table: 'line_totals', key: 'gate/door', json: '{"in":{"person":41},"out":{}}' };
const RECORDS_OF_FORMAT = { 1: [BASELINE], 2: [BASELINE, LINE_TOTAL] };

for (let format = 1; format <= STORE_FORMAT; format++) {
  t.test(`a database of format ${format} opens, as it must in every release`, async (t) => {
    const rig = setUp(t);
    new Sqlite(rig.file).exec(readFileSync(new URL(`format-${format}.sql`, import.meta.url), 'utf8')).close();
    const { payloads, records, dropped } = rig.save(['{"seq":9}']);
    t.strictSame(payloads, ['{"seq":8}', '{"seq":9}']);
    t.strictSame([records, dropped], [RECORDS_OF_FORMAT[format], 3]);
  });
}

t.test('migrations run once each, and all or none', async (t) => {
  const database = new Sqlite(':memory:');
  const steps = ['CREATE TABLE a (x); INSERT INTO a VALUES (1)', 'UPDATE a SET x = x + 1'];
  const state = () => [formatOf(database), database.prepare('SELECT x FROM a').pluck().get()];
  migrate(database, steps.slice(0, 1));
  t.throws(() => migrate(database, [...steps, 'nonsense']));
  t.strictSame(state(), [1, 1]);
  migrate(database, steps);
  migrate(database, steps);
  t.strictSame(state(), [2, 2]);
});

t.test('a second daemon is kept out until the first has gone', async (t) => {
  const rig = setUp(t);
  rig.save(['first']);
  const second = new Keeper(rig.file, { bootId: 'first', monotonicMs: () => rig.nowMs });
  const changes = { limits: { maxBytes: 100, maxAgeMs: 1e9 }, events: [], dropped: 0, records: [] };
  t.match(second.handle({ cursor: NOWHERE, changes, close: false }), { saved: false, trouble: { kind: 'in_use' } });
  rig.close();
  rig.nowMs += 10_000;
  t.match(second.handle({ cursor: NOWHERE, changes, close: true }), { trouble: null, contents: { storedThrough: 1 } });
});

t.test('a state folder that is deleted is made again, and one that is a file is reported', async (t) => {
  const rig = setUp(t);
  const { storeId } = rig.save(['lost']);
  rmSync(rig.folder, { recursive: true });
  rig.nowMs += 10_000;
  const again = rig.save(['kept']);
  t.strictSame([again.payloads, again.storeId === storeId], [['kept'], false]);

  rmSync(rig.folder, { recursive: true });
  writeFileSync(rig.folder, '');
  rig.nowMs += 10_000;
  t.match(rig.save(['nowhere']), { saved: false, trouble: { remedy: /state_dir/ } });
});

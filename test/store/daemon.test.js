// What the real daemon does with its stored data, as a subscriber sees it.
import { copyFileSync, existsSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import t from 'tap';
import { WHOLE_FRAME } from '../analytics/rig.js';
import { commander } from '../daemon/command-rig.js';
import { retainedOn, SCENE, startReloadable } from '../daemon/reload-rig.js';
import { dashboardOf } from '../outputs/home-assistant/dashboard.js';
import { browserPath, NO_BROWSER, openPage, startBrowser } from '../outputs/http/browser.js';
import { startServing } from '../outputs/http/rig.js';
import { untilState } from '../support/cameras.js';
import { runCli, scratchFolder, startCli } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';

const COUNTER = { ...SCENE, fps: 10, lines: { door: { points: '[[0.25, 1], [0.25, 0]]' } } };
const ABSENT = { source: '/no/such.mp4' };

const eventsOf = (rig, limit) => rig.payloads('events').filter(({ type }) => type === limit);
const findingOf = async (rig, limit) =>
  (await rig.health().catch(() => null))?.findings.find(({ cause }) => cause === limit);
const databaseOf = (rig) => join(rig.config.state_dir, 'steadyframe.db');

async function restart(t, rig, signal, meanwhile = () => {}) {
  rig.daemon.child.kill(signal);
  await rig.daemon.ended;
  await meanwhile();
  rig.save();
  rig.daemon = startCli(t, ['run', '--config', rig.file]);
}

function holdDatabase(file) {
  const database = new Sqlite(file);
  database.pragma('locking_mode = EXCLUSIVE');
  return database.exec('BEGIN EXCLUSIVE; COMMIT');
}

t.jobs = 3;

t.test('events that were dropped in an outage are reported after it, and after a restart', async (t) => {
  const broker = await startMosquitto(t, { persistent: true });
  const rig = await startReloadable(t, broker, {
    outbox: { max_age_h: 0.001 },
    cameras: { gate: { ...SCENE }, yard: ABSENT },
  });
  await broker.shutDown();
  await restart(t, rig, 'SIGTERM');
  const { values } = await until('the finding', () => findingOf(rig, 'events_dropped'));
  t.match(rig.daemon.stderr, /events_dropped: \d+ events? w\w+ dropped/);
  await until('its own event to be dropped', async () => {
    const { waiting, dropped } = (await rig.health()).outbox;
    return waiting === 0 && dropped > values.dropped;
  });

  // The subscriber must be there before the daemon reconnects.
  rig.daemon.child.kill('SIGSTOP');
  await broker.start();
  const { messages } = await broker.subscribe('steadyframe/rig/events');
  rig.daemon.child.kill('SIGCONT');
  await until('the event', () => messages.some(({ json }) => json.finding?.cause === 'events_dropped'));
  await restart(t, rig, 'SIGKILL');
  const { dropped_total } = (await until('the finding again', () => findingOf(rig, 'events_dropped'))).values;
  t.ok(dropped_total > values.dropped);
  const retained = async () => (await retainedOn(broker))['steadyframe/rig/health'];
  await until('it to be retained', async () => (await retained()).includes('events_dropped'));
});

t.test('a second daemon does not start, even after state_dir was removed, which loses nothing', async (t) => {
  const broker = await startMosquitto(t);
  const rig = await startReloadable(t, broker, { cameras: { gate: COUNTER } });
  const second = (env) => runCli(t, ['run', '--config', rig.file], env);
  const twin = { status: 1, stderr: `already running as rig (pid ${rig.daemon.child.pid})` };
  t.match(await second(), twin);
  // As when the service runs, and its socket is in a folder of its own.
  t.match(await second({ STEADYFRAME_STATE_DIR: scratchFolder(t), RUNTIME_DIRECTORY: rig.stateDir }), twin);

  const counts = () => rig.payloads('cameras/gate/counts').at(-1);
  await until('a crossing', () => Object.keys(counts()?.lines.door.in ?? {}).length > 0);
  rmSync(rig.stateDir, { recursive: true, maxRetries: 5 });
  const { finding } = await until('the finding', () =>
    eventsOf(rig, 'finding_raised').find(({ finding }) => finding.cause === 'storage'),
  );
  t.match(finding.evidence, /was removed.* 0 lost\. All line totals/);
  await until('the status socket', rig.health);
  t.match(await second({ STEADYFRAME_DEVICE_ID: 'other' }), {
    status: 1,
    stderr: 'already running with the state_dir',
  });

  await commander(broker, rig)('pause');
  const before = counts();
  await restart(t, rig, 'SIGKILL');
  await until('the next run', () => counts().run !== before.run);
  t.strictSame(counts().lines, before.lines);
});

t.test("totals are unknown while the store cannot be opened, and then the last release's", async (t) => {
  // Nothing crosses this line.
  const gate = { ...SCENE, lines: { door: { points: '[[0, 0], [0.01, 0]]' } } };
  const rig = await startServing(t, {
    cameras: { gate },
    home_assistant: { enabled: true },
    outbox: { max_age_h: 87_600 },
  });
  rig.daemon.child.kill();
  await rig.daemon.ended;
  rmSync(`${databaseOf(rig)}-backup`, { force: true });
  copyFileSync(new URL('format-2.db', import.meta.url), databaseOf(rig));
  const holder = holdDatabase(databaseOf(rig));
  const stored = JSON.parse(holder.prepare('SELECT json FROM line_totals').pluck().get());
  const payloads = holder.prepare('SELECT payload FROM outbox').pluck().all();
  startCli(t, ['run', '--config', rig.file], rig.env);
  const lines = () => rig.payloads('cameras/gate/counts').at(-1).lines;
  const inHomeAssistant = async () => dashboardOf(await retainedOn(rig.broker)).states['gate door in count'];
  await until('the finding', () => findingOf(rig, 'storage'));
  await until('counts', () => rig.payloads('cameras/gate/counts').at(-1)?.objects);
  t.strictSame([lines(), await inHomeAssistant(), (await rig.health()).outbox.dropped], [null, 'unknown', null]);
  t.notMatch((await rig.call('/metrics')).text, /^steadyframe_line_crossings|queue="events"/m);
  t.match(await commander(rig.broker, rig)('reset_counts'), { ok: false, error: 'nothing was reset' });
  await t.test('on the page too', { skip: !browserPath && NO_BROWSER }, async (t) => {
    const { page, faults } = await openPage(await startBrowser(t), rig.url);
    t.match(await page.locator('.counts .lines').innerText(), /door\s+–\s+unknown/);
    t.strictSame(faults, []);
  });

  holder.close();
  t.strictSame(await until('the totals', lines), { door: stored });
  t.equal(await inHomeAssistant(), String(Object.values(stored.in).reduce((sum, count) => sum + count)));
  await until('the stored events', () => payloads.every((payload) => rig.texts('events').includes(payload)));
});

t.test('a pause survives restarts, whatever happens to the database, and the camera is never opened', async (t) => {
  const broker = await startMosquitto(t);
  const opened = join(scratchFolder(t), 'opened');
  // This camera makes a file as soon as its pipeline starts.
  const hall = {
    source: `gst://videotestsrc is-live=true ! tee name=t ! queue ! filesink location=${opened} t. ! queue`,
  };
  const rig = await startReloadable(t, broker, { cameras: { gate: { ...SCENE }, hall } });
  const command = commander(broker, rig);
  await untilState(rig, 'hall', 'streaming');
  t.match(await command('pause', { camera: 'hall' }), { ok: true });
  const seen = rig.texts('cameras/hall/status').length;

  let holder;
  const mishaps = {
    'no backup': () => [rmSync(opened), rmSync(`${databaseOf(rig)}-backup`, { force: true })],
    'a locked database': () => {
      holder = holdDatabase(databaseOf(rig));
    },
    'an emptied database': () => [holder.close(), truncateSync(databaseOf(rig))],
  };
  for (const [name, mishap] of Object.entries(mishaps)) {
    const { run } = await rig.nextFrame('gate');
    await restart(t, rig, 'SIGKILL', mishap);
    await rig.nextFrame('gate', (frame) => frame.run !== run);
    t.strictSame([(await rig.health()).cameras.hall.state, existsSync(opened)], ['paused', false], name);
  }
  t.notOk(rig.texts('cameras/hall/status').slice(seen).includes('streaming'));

  t.match(await command('pause'), { stored: true });
  rig.config.cameras = { gate: { ...SCENE }, renamed: hall };
  await restart(t, rig, 'SIGTERM');
  await until('the model', async () => (await rig.health())?.model);
  t.match([await rig.health(), existsSync(opened)], [{ paused: true }, false], 'while all are, a new camera is paused');

  await command('resume', { camera: 'renamed' });
  await restart(t, rig, 'SIGKILL');
  await until('the resumed camera', async () => (await rig.health())?.cameras.renamed.state === 'streaming');
  t.strictSame([(await rig.health()).cameras.gate.state, existsSync(opened)], ['paused', true]);
});

t.test('what a killed daemon left open is closed at the next start, once', async (t) => {
  const gate = { ...SCENE, fps: 10, zones: { whole: { points: WHOLE_FRAME } } };
  const rig = await startReloadable(t, await startMosquitto(t), { cameras: { gate, yard: ABSENT } });
  const ofYard = (type) => eventsOf(rig, type).filter(({ finding }) => finding.camera === 'yard');
  await until('three stays, and a finding', () => eventsOf(rig, 'zone_enter')[2] && ofYard('finding_raised')[0]);
  const { run } = eventsOf(rig, 'zone_enter')[0];
  rig.config.cameras.yard = { ...SCENE };
  await restart(t, rig, 'SIGKILL');
  await until('new stays', () => eventsOf(rig, 'zone_enter').some((event) => event.run !== run));
  await untilState(rig, 'yard', 'streaming');
  const nextRun = eventsOf(rig, 'zone_enter').at(-1).run;
  await restart(t, rig, 'SIGTERM');
  await until('a third run', () => eventsOf(rig, 'zone_enter').some((event) => ![run, nextRun].includes(event.run)));

  const events = [...new Map(rig.payloads('events').map((event) => [event.id, event])).values()];
  const stays = (type) =>
    events.filter((event) => event.type === type && (event.entered_run ?? event.run) === run).map(({ track }) => track);
  t.strictSame(stays('zone_exit').sort(), stays('zone_enter').sort());
  const closing = events.findLastIndex(({ entered_run }) => entered_run);
  t.hasStrict(events[closing], { run: nextRun, camera: 'gate', zone: 'whole', reason: 'lost', dwell_s: null });
  t.ok(closing < events.findIndex((event) => event.type === 'zone_enter' && event.run === nextRun));
  t.strictSame(
    events.filter(({ camera, finding }) => (camera ?? finding.camera) === 'yard').map(({ type }) => type),
    ['camera_lost', 'finding_raised', 'finding_cleared', 'camera_restored'],
  );
});

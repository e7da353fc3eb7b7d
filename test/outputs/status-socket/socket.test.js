import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { callDaemon } from '../../../dist/outputs/status-socket/client.js';
import { MAX_CLIENTS, MAX_REQUEST_LENGTH, serveStatus } from '../../../dist/outputs/status-socket/server.js';
import { recordingLog } from '../../board/rig.js';
import { scratchFolder } from '../../support/cli.js';
import { until } from '../../support/wait.js';

const socketIn = (folder) => join(folder, 'status.sock');

function serve(t, folder, name) {
  const stopping = new AbortController();
  const log = recordingLog();
  const ended = serveStatus(stopping.signal, { folder, log, retryMs: 20, handlers: { status: () => name } });
  const stop = () => {
    stopping.abort();
    return ended;
  };
  t.teardown(stop);
  const answering = () =>
    until(`${name} to answer`, async () => (await callDaemon(folder, 'status').catch(() => null)) === name);
  return { log, stop, answering };
}

t.test('a folder too deep for a socket address still works, and is left empty', async (t) => {
  const top = scratchFolder(t);
  const folder = join(top, 'ö'.repeat(60));
  const server = serve(t, folder, 'deep');
  await server.answering();
  t.strictSame([readdirSync(top).length, readdirSync(folder)], [1, ['status.sock']]);
  await server.stop();
  t.strictSame([readdirSync(folder), await callDaemon(folder, 'status')], [[], null]);
});

t.test('the socket of a daemon that was killed counts as no daemon, and is replaced', async (t) => {
  const folder = scratchFolder(t);
  const script = 'net.createServer().listen(process.argv[1], () => process.kill(process.pid, "SIGKILL"))';
  spawnSync(process.execPath, ['-e', script, socketIn(folder)], { env: {} });
  t.ok(existsSync(socketIn(folder)));
  t.equal(await callDaemon(folder, 'status'), null);
  const server = serve(t, folder, 'new');
  await server.answering();
  t.strictSame(server.log.lines, []);
});

t.test('a second daemon leaves the first its socket, and takes over after it', async (t) => {
  const folder = scratchFolder(t);
  const first = serve(t, folder, 'first');
  await first.answering();
  const [second, third] = ['second', 'third'].map((name) => serve(t, folder, name));
  await Promise.all([second, third].map(({ log }) => log.saw(/another daemon has it; give each its own state_dir/)));
  await third.stop();
  t.equal(await callDaemon(folder, 'status'), 'first');
  await first.stop();
  await second.answering();
  t.equal(second.log.lines.length, 1);
});

t.test("a file of the user's by that name is never removed", async (t) => {
  const folder = scratchFolder(t);
  writeFileSync(socketIn(folder), 'mine');
  const server = serve(t, folder, 'later');
  await server.log.saw(/a file with that name is not a socket/);
  t.equal(readFileSync(socketIn(folder), 'utf8'), 'mine');
  rmSync(socketIn(folder));
  await server.answering();
});

t.test('a bad request gets the reason', async (t) => {
  const folder = scratchFolder(t);
  await serve(t, folder, 'up').answering();
  const cases = [
    ['{"request":"reboot"}\n', /set "request" to one of status/],
    ['{"request":"constructor"}\n', /set "request" to one of status/],
    ['null\n', /set "request"/],
    ['status\n', /JSON/],
    ['x'.repeat(MAX_REQUEST_LENGTH + 1), /at most 1024 characters/],
  ];
  for (const [request, error] of cases) {
    const client = connect(socketIn(folder));
    client.write(request);
    t.match(JSON.parse(await text(client)), { schema: 1, ok: false, error });
  }
});

t.test('silent clients are limited, and disconnected', async (t) => {
  const folder = scratchFolder(t);
  const server = serve(t, folder, 'up');
  await server.answering();
  const idle = Array.from({ length: MAX_CLIENTS + 1 }, () => connect(socketIn(folder)).resume());
  await Promise.all([server.log.saw(/turned a client away/), ...idle.map((client) => once(client, 'close'))]);
  await t.resolves(server.answering());
});

t.test('a daemon that does not answer is not mistaken for no daemon', async (t) => {
  const folder = scratchFolder(t);
  const silent = createServer((client) => client.resume()).listen(socketIn(folder));
  t.teardown(() => silent.close());
  await once(silent, 'listening');
  await t.rejects(callDaemon(folder, 'status'), /does not answer \(nothing came in 5 s\)/);
});

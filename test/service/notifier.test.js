import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Redactor } from '../../dist/common/log/redactor.js';
import { NEVER_RELOADED } from '../../dist/common/types/health.js';
import { connectToSystemd, MAX_STATUS_LENGTH, Notifier } from '../../dist/outputs/systemd/notifier.js';
import { SystemdOutput } from '../../dist/outputs/systemd/output.js';
import { scratchFolder } from '../support/cli.js';
import { until } from '../support/wait.js';
import { listenForNotices } from './notify-socket.js';

const notifierAt = (socket, log = recordingLog()) => new Notifier(socket, log, new Redactor(), 1000);

function recordingLog() {
  const warnings = [];
  return { warnings, warn: (message) => warnings.push(message) };
}

for (const [kind, name] of Object.entries({ 'a path': undefined, 'an abstract name': `@steadyframe-${process.pid}` })) {
  t.test(`each notice is one datagram, to ${kind}`, async (t) => {
    const { socket, datagrams, count } = await listenForNotices(t, name);
    const notifier = notifierAt(socket);
    notifier.ready();
    notifier.status('fine');
    notifier.status('fine');
    notifier.feedWatchdog();
    notifier.stopping();
    await until('the last notice', () => count('STOPPING=1'));
    t.strictSame(datagrams(), ['READY=1', 'STATUS=fine', 'WATCHDOG=1', 'STATUS=Stopping', 'STOPPING=1']);
  });
}

t.test('a status stays one field of bounded length', async (t) => {
  const { socket, fields, count } = await listenForNotices(t);
  const notifier = notifierAt(socket);
  notifier.status('a\nMAINPID=1');
  notifier.status('x'.repeat(10_000));
  notifier.stopping();
  await until('the last notice', () => count('STOPPING=1'));
  t.match(fields(), { length: 4, 0: /^STATUS=a.+MAINPID=1$/ });
  t.equal(fields()[1], `STATUS=${'x'.repeat(MAX_STATUS_LENGTH)}`);
});

t.test('what could not be sent is reported, and goes with the next notice', async (t) => {
  const socket = join(scratchFolder(t), 'late');
  const log = recordingLog();
  const notifier = notifierAt(socket, log);
  notifier.ready();
  notifierAt(`/${'long'.repeat(50)}`, log).ready();
  t.match(log.warnings, [/ENOENT/, /ENAMETOOLONG/]);
  const { datagrams, feeds } = await listenForNotices(t, socket);
  const fed = feeds(1);
  notifier.feedWatchdog();
  await fed;
  t.strictSame(datagrams(), ['READY=1\nWATCHDOG=1']);
});

t.test('only a check feeds the watchdog, and only where it is this process that is watched', async (t) => {
  const run = async (env, checks) => {
    const { socket, count } = await listenForNotices(t);
    const systemd = connectToSystemd({ NOTIFY_SOCKET: socket, ...env }, recordingLog(), new Redactor());
    const bus = new EventEmitter();
    new SystemdOutput({ bus }, { notifier: systemd, healthSections: () => ({ config: NEVER_RELOADED }) });
    for (let turn = 0; turn < 3; turn++) {
      if (checks) bus.emit('supervised', { phase: 'loading' });
      await sleep(10);
    }
    systemd.stopping();
    await until('the last notice', () => count('STOPPING=1'));
    return count('WATCHDOG=1');
  };
  t.equal(await run({ WATCHDOG_USEC: '1000', WATCHDOG_PID: `${process.pid}` }, true), 3);
  t.equal(await run({ WATCHDOG_USEC: '1000' }, false), 0, 'time alone does not');
  t.equal(await run({ WATCHDOG_USEC: '3600000000' }, true), 1, 'no more often than is needed');
  t.equal(await run({ WATCHDOG_USEC: '1000', WATCHDOG_PID: '1' }, true), 0);
  t.equal(await run({}, true), 0);
  t.equal(connectToSystemd({}, recordingLog(), new Redactor()), null);
});

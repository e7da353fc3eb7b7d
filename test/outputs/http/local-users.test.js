import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import t from 'tap';
import { peerUid } from '../../../dist/common/local-users.js';
import { cliCommand, scratchFolder } from '../../support/cli.js';
import { freePort } from '../../support/ports.js';
import { NOBODY, needsRoot } from '../../support/users.js';
import { until } from '../../support/wait.js';
import { call } from './rig.js';

const USERS = { guest: 61001, administrator: 61002, member: 61003, unlisted: 61004 };
const PROTECTED_PATHS = ['', 'cameras/demo/snapshot.jpg', 'page/frame/demo', 'page/state'];
const canMount = spawnSync('unshare', ['--mount', 'true']).status === 0;
const needsAccounts = canMount ? needsRoot : { skip: 'needs root, and private mounts' };

const runAs = (uid, program, ...args) =>
  promisify(execFile)(program, args, { uid, gid: NOBODY, timeout: 60_000, cwd: '/', env: { PATH: process.env.PATH } });

/** The demo, which sees the users above in its own /etc/passwd and /etc/group. */
async function startDemo(t) {
  const folder = scratchFolder(t);
  const [passwd, group] = ['passwd', 'group'].map((name) => join(folder, name));
  const accounts = ['guest', 'administrator', 'member'].map(
    (name) => `${name}:x:${USERS[name]}:${NOBODY}::/:/bin/sh\n`,
  );
  writeFileSync(passwd, readFileSync('/etc/passwd', 'utf8') + accounts.join(''));
  writeFileSync(group, `nogroup:x:${NOBODY}:\nvideo:x:44:guest\nsudo:x:27:administrator\nsteadyframe:x:61000:member\n`);
  const script = 'mount --bind "$1" /etc/passwd && mount --bind "$2" /etc/group && shift 2 && exec "$@"';
  const env = { ...process.env, XDG_STATE_HOME: folder, STEADYFRAME_HTTP__LISTEN: `127.0.0.1:${await freePort()}` };
  const args = ['--mount', 'bash', '-c', script, '-', passwd, group, ...cliCommand(['demo']).flat()];
  const child = spawn('unshare', args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  t.teardown(() => child.kill('SIGKILL'));
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  const [, url] = await until("the demo's URL", () => /live page is at (\S+)/.exec(log));
  const { port } = new URL(url);
  await until('a snapshot', async () => (await call(port, '/cameras/demo/snapshot.jpg')).status === 200);
  await until('a result', async () => (await call(port, '/healthz')).status === 200);
  return { url, port, group, brokerPort: /mosquitto_sub -p (\d+)/.exec(log)[1] };
}

t.test(
  'without a token, snapshots are for administrators and the group, and health for all',
  needsAccounts,
  async (t) => {
    const { url, port, group, brokerPort } = await startDemo(t);
    async function statuses(user, paths) {
      const requests = paths.flatMap((path) => ['--output', '/dev/null', url + path]);
      return (await runAs(USERS[user], 'curl', '--silent', '--write-out', '%{http_code} ', ...requests)).stdout.trim();
    }
    for (const user of ['administrator', 'member'])
      t.equal(await statuses(user, PROTECTED_PATHS), '200 200 200 200', user);
    for (const user of ['guest', 'unlisted']) t.equal(await statuses(user, PROTECTED_PATHS), '403 403 403 403', user);
    t.equal(await statuses('guest', ['healthz', 'metrics', 'health']), '200 200 200');
    t.match((await runAs(USERS.guest, 'curl', '--silent', url)).stdout, 'sudo usermod -aG steadyframe USER');

    const proxied = { headers: { 'x-forwarded-for': '192.0.2.1' } };
    t.match(await call(port, '/cameras/demo/snapshot.jpg', proxied), { status: 403, text: /proxy.*token_file/ });
    t.match(await call(port, '/healthz', proxied), { status: 200 });

    const publish = (user) =>
      runAs(USERS[user], 'mosquitto_pub', '-h', '127.0.0.1', '-p', brokerPort, '-q', '1', '-t', 'a', '-n');
    await t.resolves(publish('administrator'));
    await t.rejects(publish('guest'), "the demo's broker takes the same users");

    writeFileSync(group, `nogroup:x:${NOBODY}:\nsteadyframe:x:61000:guest\n`);
    await until('the change of groups', async () => (await statuses('guest', [''])) === '200');
    t.equal(await statuses('member', ['']), '403', 'a change of groups needs no restart');
  },
);

const hasIpv6 = Object.values(networkInterfaces()).some((list) => list.some(({ address }) => address === '::1'));

for (const host of ['127.0.0.1', '::ffff:127.0.0.1', '::1']) {
  const skip = host.includes(':') && !hasIpv6 && 'this machine has no IPv6';
  t.test(`the owner of a connection to ${host} is found, and a closed one has none`, { skip }, async (t) => {
    const server = createServer({ allowHalfOpen: true }).listen(0, host.replace('::ffff:', ''));
    await once(server, 'listening');
    const client = connect(server.address().port, host);
    const [socket] = await once(server, 'connection');
    t.teardown(() => server.close() && socket.destroy());
    t.equal(await peerUid(socket), process.geteuid());
    client.destroy();
    await once(socket.resume(), 'end');
    t.equal(await peerUid(socket), null, "though the kernel may list it as root's");
  });
}

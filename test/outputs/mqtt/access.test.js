import dns from 'node:dns';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { explainFailure } from '../../../dist/outputs/mqtt/errors.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { freePort } from '../../support/ports.js';
import { until } from '../../support/wait.js';
import { makeCa } from './certificates.js';
import { connectDevice, makeDevice, ROOT, received } from './device.js';

const PASSWORD = 'p@ss#w%rd 1';
const LOOKS_ENCODED = 'abc%41def';

const folder = mkdtempSync(join(tmpdir(), 'steadyframe-access-'));
t.teardown(() => rmSync(folder, { recursive: true }));
const ca = makeCa(folder, 'ours');
const otherCa = makeCa(folder, 'theirs');
const server = { caFile: ca.caFile, ...ca.issue('broker', 'IP:127.0.0.1') };
const client = ca.issue('dock');

function fileWith(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function firstWarning(t, settings) {
  const { connection, lines } = makeDevice(t, settings);
  connection.start();
  await until('a warning', () => lines.warn.length);
  await connection.stop();
  return lines.warn[0];
}

t.test('a password with @, # and % works however it is given, and is never logged', async (t) => {
  const broker = await startMosquitto(t, { users: { cam: PASSWORD, odd: LOOKS_ENCODED } });
  const withLogin = (login) => ({ url: `mqtt://${login}@127.0.0.1:${broker.port}` });
  const ways = {
    keys: { url: broker.url, username: 'cam', password: PASSWORD },
    'a file': { url: broker.url, username: 'cam', password_file: fileWith('unix', `${PASSWORD}\n`) },
    'a file from Windows': { ...withLogin('cam'), password_file: fileWith('windows', `\uFEFF${PASSWORD}\r\n`) },
    'the URL, raw': withLogin(`cam:${PASSWORD}`),
    'the URL, encoded': withLogin(`cam:${encodeURIComponent(PASSWORD)}`),
    'the URL, raw but looking encoded': withLogin(`odd:${LOOKS_ENCODED}`),
    'a key over the URL': { ...withLogin('cam:old'), password: PASSWORD },
  };
  for (const [way, settings] of Object.entries(ways)) {
    const { connection, lines, redactor } = await connectDevice(t, settings);
    t.strictSame(lines.info, [`connected to the MQTT broker at ${broker.url}`], way);
    t.strictSame(lines.warn, [], way);
    if (settings.password_file) t.notMatch(redactor.redact(`said ${PASSWORD}`), PASSWORD);
    await connection.stop();
  }
});

t.test('a wrong password is retried, and reported once', async (t) => {
  const broker = await startMosquitto(t, { users: { cam: PASSWORD } });
  const { connection, lines } = makeDevice(t, { url: `mqtt://cam:hunter2@127.0.0.1:${broker.port}` });
  connection.start();
  const attempts = () =>
    broker.log.filter((line) => /New connection/.test(line) && line.includes(`port ${broker.port}`));
  await until('three attempts', () => attempts().length >= 3);
  t.equal(lines.warn.length, 1);
  t.match(lines.warn[0], 'refused the user name or password; check mqtt.username');
  t.notMatch(JSON.stringify(lines), 'hunter2');
  t.match(await firstWarning(t, { url: broker.url }), 'does not allow anonymous clients; set mqtt.username');
});

t.test('TLS with a private CA', async (t) => {
  const { url, port } = await startMosquitto(t, { tls: server });
  t.ok((await connectDevice(t, { url, ca_file: ca.caFile })).connection.connected);
  t.match(await firstWarning(t, { url }), 'unknown CA; set mqtt.ca_file');
  t.match(await firstWarning(t, { url, ca_file: otherCa.caFile }), 'unknown CA; set mqtt.ca_file');
  t.match(await firstWarning(t, { url: `mqtt://127.0.0.1:${port}` }), 'start mqtt.url with mqtts://');
});

t.test('a certificate for another host', async (t) => {
  const { url } = await startMosquitto(t, { tls: { caFile: ca.caFile, ...ca.issue('broker.example') } });
  t.match(await firstWarning(t, { url, ca_file: ca.caFile }), 'another host name (DNS:broker.example); use that name');
});

t.test('TLS to a plain port', async (t) => {
  const { port } = await startMosquitto(t);
  t.match(await firstWarning(t, { url: `mqtts://127.0.0.1:${port}` }), 'check that the port is for TLS');
});

t.test('a client certificate', async (t) => {
  const { url } = await startMosquitto(t, { tls: { ...server, requireCertificate: true } });
  const using = ({ certFile, keyFile }) => ({ url, ca_file: ca.caFile, cert_file: certFile, key_file: keyFile });
  t.ok((await connectDevice(t, using(client))).connection.connected);
  t.match(await firstWarning(t, { url, ca_file: ca.caFile }), 'mqtt.cert_file and mqtt.key_file');
  t.match(await firstWarning(t, using(otherCa.issue('stranger'))), 'mqtt.cert_file');
});

t.test('a certificate that is not yet valid points at an unset clock', async (t) => {
  const error = Object.assign(new Error('certificate is not yet valid'), { code: 'CERT_NOT_YET_VALID' });
  t.match(explainFailure(error, { secure: true }, { epochMs: 13_000 }), {
    cause: /clock says 1970$/,
    fix: 'set the clock',
  });
});

t.test('files that cannot be used are a bad config', async (t) => {
  const address = `127.0.0.1:${await freePort()}`;
  const [absent, empty, junk] = [join(folder, 'absent'), fileWith('empty', ''), fileWith('junk', 'hello')];
  const cases = [
    [{ username: 'cam', password_file: absent }, /password_file: cannot read .*absent \(ENOENT\)/],
    [{ username: 'cam', password_file: empty }, /password_file: .* is empty/],
    [{ password: PASSWORD }, /set mqtt.username/],
    [{ ca_file: folder }, /ca_file: cannot read .*\(EISDIR\)/],
    [{ ca_file: junk }, /ca_file: .* holds no certificate/],
    [{ cert_file: empty, key_file: client.keyFile }, /cert_file: .* holds no certificate/],
    [{ cert_file: client.certFile }, /go together/],
    [{ cert_file: client.certFile, key_file: server.keyFile }, /key_file: .* does not work with/],
    [{ cert_file: client.certFile, key_file: empty }, /key_file: .* does not work with/],
    [{ url: `mqtt://${address}`, ca_file: ca.caFile }, /would connect unencrypted/],
  ];
  for (const [settings, message] of cases) {
    const { connection } = makeDevice(t, { url: `mqtts://${address}`, ...settings });
    t.throws(() => connection.start(), { message, code: 'bad_config' });
  }
});

t.test('WebSockets, plain and with TLS', async (t) => {
  for (const [scheme, tls] of [['ws'], ['wss', server]]) {
    const broker = await startMosquitto(t, { tls, config: ['protocol websockets', 'socket_domain ipv4'] });
    const url = `${scheme}://127.0.0.1:${broker.port}`;
    const subscriber = await broker.subscribe(`${ROOT}/live`);
    const { connection } = await connectDevice(t, { url, ca_file: tls ? ca.caFile : null });
    connection.send('live', scheme);
    t.equal((await received(subscriber, 1))[0].text, scheme);
    if (tls) t.match(await firstWarning(t, { url }), 'unknown CA');
  }
});

t.test('a WebSocket address with a wrong path', async (t) => {
  const website = createServer((_, response) => response.writeHead(404).end());
  await once(website.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => website.close());
  t.match(await firstWarning(t, { url: `ws://127.0.0.1:${website.address().port}/mqt` }), '404; check mqtt.url');
});

t.test('a WebSocket address in IPv6', async (t) => {
  const url = `ws://[::ffff:127.0.0.1]:${await freePort()}/mqtt#unused`;
  t.match(await firstWarning(t, { url }), `cannot connect to the MQTT broker at ${url}`);
});

t.test('a name whose first address is slow to answer, and whose second is unusable', async (t) => {
  const { port } = await startMosquitto(t);
  const useless = createServer().on('connection', (socket) => socket.destroy());
  await once(useless.listen(port, '127.0.0.2'), 'listening');
  t.teardown(() => useless.close());
  const slowLinkMs = 400;
  const addresses = ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 }));
  t.capture(dns, 'lookup', (_name, _options, found) =>
    setImmediate(() => {
      found(null, addresses);
      // Timers run before sockets are read, so to Node.js the answer comes this late.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, slowLinkMs);
    }),
  );
  t.ok((await connectDevice(t, { url: `mqtt://broker.example:${port}` })).connection.connected);
});

// A real RTSP server, behind a relay that makes it behave like particular cameras.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import t from 'tap';
import { certificateCases } from '../support/camera-certificates.js';
import { scratchFolder } from '../support/cli.js';
import { loginCheck } from '../support/logins.js';
import { startRtspServer } from '../support/rtsp.js';
import { showsEarlyScene } from '../support/scene.js';
import { until } from '../support/wait.js';
import { watchCamera } from './camera-rig.js';

const LOGIN = { username: 'admin', password: 'p@ss:wörd' };
const [h264, h265] = await Promise.all([startRtspServer(t, { sound: true }), startRtspServer(t, { codec: 'h265' })]);
t.jobs = 8;

/** `refuse` may return a status for a request. `edit` changes the server's responses. `requests` are those let through. */
async function startRelay(t, { server = h264, tls, check, refuse = () => null, edit = (text) => text }) {
  const requests = [];
  const serve = (client) => {
    const camera = connect(server.port, '127.0.0.1');
    for (const [one, other] of [
      [client, camera],
      [camera, client],
    ]) {
      one.on('error', () => {}).on('close', () => other.destroy());
    }
    camera.setEncoding('latin1').on('data', (text) => client.write(edit(text), 'latin1'));
    let pending = '';
    client.setEncoding('latin1').on('data', (text) => {
      for (pending += text; pending.length >= 4; ) {
        const isPacket = pending[0] === '$';
        const end = 4 + (isPacket ? pending.charCodeAt(2) * 256 + pending.charCodeAt(3) : pending.indexOf('\r\n\r\n'));
        if (end < 4 || end > pending.length) return;
        const message = pending.slice(0, end);
        pending = pending.slice(end);
        const [method, uri] = message.split(' ');
        const challenges = !isPacket && check?.challenges(method, uri, /^Authorization: (.*)/m.exec(message)?.[1]);
        const status = challenges
          ? ['401 Unauthorized', ...challenges].join('\r\nWWW-Authenticate: ')
          : refuse(message);
        if (status) client.write(`RTSP/1.0 ${status}\r\n${/^CSeq: \d+/m.exec(message)}\r\n\r\n`);
        else camera.write(message, 'latin1');
        if (!status && !isPacket) requests.push(`${method} ${uri}`);
      }
    });
  };
  const relay = tls ? createTlsServer(tls, serve) : createServer(serve);
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => relay.close());
  return { source: `rtsp${tls ? 's' : ''}://127.0.0.1:${relay.address().port}/stream`, requests };
}

const inUrl = (source, password = LOGIN.password) => source.replace('://', `://admin:${password}@`);

for (const [offers, qop] of [
  [['SHA-256'], true],
  [['SHA-256'], false],
  [['SHA-256-sess'], true],
  [['MD5'], true],
  [['MD5'], false],
  [['MD5', 'SHA-256'], false],
  [['SHA-512-256', 'Basic'], true],
]) {
  t.test(`a login by ${offers}, ${qop ? 'with' : 'without'} qop`, async (t) => {
    const check = loginCheck({ ...LOGIN, offers, qop });
    const { source } = await startRelay(t, { check });
    const [frame] = await watchCamera(t, { source: inUrl(source) }).untilFrames(1);
    t.ok(showsEarlyScene(frame));
    t.equal(check.refused, 0);
  });
}

for (const method of ['GET_PARAMETER', 'OPTIONS']) {
  t.test(`keep-alives by ${method} carry the SHA-256 login, also after the nonce has changed`, async (t) => {
    const check = loginCheck({ ...LOGIN, offers: ['SHA-256'] });
    const edit = (text) => {
      const timed = text.replace(/^(Session: [^;\r]+).*/m, '$1;timeout=1');
      return method === 'OPTIONS' ? timed.replace(' GET_PARAMETER,', '') : timed;
    };
    const { source, requests } = await startRelay(t, { check, edit });
    const watched = watchCamera(t, { source: inUrl(source), timeout_s: 30 });
    await watched.untilFrames(1);
    for (let round = 0; round < 3; round++) {
      requests.length = 0;
      await until('a keep-alive', () => requests.some((request) => request.startsWith(method)));
      check.renew();
    }
    await watched.untilFrames(watched.frames.length + 2);
    t.same([watched.states(), check.refused], [['streaming'], 0]);
  });
}

t.test('a wrong SHA-256 login is tried once, and an unknown kind is not called a wrong password', async (t) => {
  for (const [offer, error, refused] of [
    ['SHA-256', /refused the user name or password/, 1],
    ['SHA-512-256', /unknown kind of login/, 0],
  ]) {
    const check = loginCheck({ ...LOGIN, offers: [offer] });
    const { source } = await startRelay(t, { check });
    const watched = watchCamera(t, { source: inUrl(source, 'wrong') });
    t.match(await watched.error(), error);
    t.equal(check.refused, refused);
    await watched.camera.stop();
  }
});

t.test('the keys win over the address, and password_file over password', async (t) => {
  const { source } = await startRelay(t, { check: loginCheck({ ...LOGIN, offers: ['MD5'], qop: false }) });
  await watchCamera(t, { source: source.replace('://', '://other:wrong@'), ...LOGIN }).untilFrames(1);

  const password_file = join(scratchFolder(t), 'password');
  const watched = watchCamera(t, { source, username: 'admin', password: 'wrong', password_file });
  t.match(await watched.error(), /password_file .* cannot be read \(ENOENT\)/);
  writeFileSync(password_file, `\uFEFF${LOGIN.password}\r\n`);
  t.ok(await watched.report('streaming'));
});

t.test('only video is asked for', async (t) => {
  const refuse = (request) => /^SETUP \S+stream=0/.test(request) && '500 Internal Server Error';
  for (const options of [{ refuse }, {}]) {
    const { source, requests } = await startRelay(t, options);
    t.ok(showsEarlyScene((await watchCamera(t, { source }).untilFrames(1))[0]));
    t.same(
      requests.filter((request) => request.startsWith('SETUP')),
      [`SETUP ${source}/stream=1`],
    );
  }
});

t.test('a server that plays nothing without its sound is asked for that too', async (t) => {
  const { source, requests } = await startRelay(t, {
    refuse: (request) => request.startsWith('PLAY') && !requests.join().includes('stream=0') && '200 OK',
  });
  const watched = watchCamera(t, { source, timeout_s: 2 });
  t.ok(showsEarlyScene((await watched.untilFrames(1))[0]));
  t.same(watched.states(), ['streaming']);
});

t.test('a stream without video is reported as such', async (t) => {
  const { source } = await startRelay(t, { edit: (text) => text.replace('m=video', 'm=audio') });
  t.match(await watchCamera(t, { source }).error(), /has no video/);
});

for (const [server, real, stated] of [
  [h264, 'H264', 'H265'],
  [h265, 'H265', 'H264'],
]) {
  t.test(`${real} that is stated to be ${stated} is not blamed on the network`, async (t) => {
    const { source } = await startRelay(t, { server, edit: (text) => text.replace(`${real}/9`, `${stated}/9`) });
    const error = await watchCamera(t, { source, timeout_s: 3 }).error();
    t.match(error, `does not decode as ${stated}`);
    t.notMatch(error, /power|network/);
  });
}

for (const { name, tls, keys, isTrusted } of certificateCases(t)) {
  t.test(`rtsps:// with a certificate that is ${name}`, async (t) => {
    const { source, requests } = await startRelay(t, { tls });
    const watched = watchCamera(t, { source, ...keys });
    if (isTrusted) return t.ok(showsEarlyScene((await watched.untilFrames(1))[0]));
    t.match(await watched.error(), /does not trust the camera's certificate.*ca_file/);
    t.same(requests, []);
  });
}

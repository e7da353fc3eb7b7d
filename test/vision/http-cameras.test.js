import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { promisify } from 'node:util';
import t from 'tap';
import { certificateCases } from '../support/camera-certificates.js';
import { scratchFolder } from '../support/cli.js';
import { writeSceneImage } from '../support/clips.js';
import { loginCheck } from '../support/logins.js';
import { freePort } from '../support/ports.js';
import { showsScene } from '../support/scene.js';
import { until } from '../support/wait.js';
import { watchCamera } from './camera-rig.js';

const LOGIN = { username: 'admin', password: 'p@ss:wörd' };
const sceneJpeg = async (size) => readFileSync(await writeSceneImage(t, join(scratchFolder(t), 'a.jpg'), size));
const [jpeg, larger] = await Promise.all([sceneJpeg(), sceneJpeg({ width: 480, height: 270 })]);
t.jobs = 8;

const part = (bytes) => Buffer.concat([Buffer.from('--frame\r\nContent-Type: image/jpeg\r\n\r\n'), bytes]);
const startStream = (response) =>
  response.writeHead(200, { 'Content-Type': 'multipart/x-mixed-replace; boundary=frame' });
const sending = (type, body) => (response) => response.writeHead(200, { 'Content-Type': type }).end(body);
const snapshot = sending('image/jpeg', jpeg);

function mjpeg(response) {
  startStream(response);
  const timer = setInterval(() => response.write(part(jpeg)), 100);
  response.on('close', () => clearInterval(timer));
}

async function serve(t, respond, { tls, check } = {}) {
  const requests = [];
  const handle = (request, response) => {
    requests.push(request);
    const challenges = check?.challenges('GET', request.url, request.headers.authorization);
    if (challenges) response.writeHead(401, { 'WWW-Authenticate': challenges }).end();
    else respond(response, request);
  };
  const server = tls ? createTlsServer(tls, handle) : createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return { source: `http${tls ? 's' : ''}://127.0.0.1:${server.address().port}/video?channel=1`, requests };
}

async function streams(t, given, count = 3) {
  const watched = watchCamera(t, { timeout_s: 30, ...given });
  t.ok((await watched.untilFrames(count)).every((frame) => showsScene(frame, 1)));
  t.same(watched.states(), ['streaming']);
  return watched;
}

t.test('an MJPEG stream takes one request, which ends when the camera stops', async (t) => {
  const { source, requests } = await serve(t, mjpeg);
  await (await streams(t, { source })).camera.stop();
  await until('the connection to close', () => requests[0].socket.destroyed);
  t.equal(requests.length, 1);
});

t.test(
  'each frame is inferred without waiting for the next, at whatever size, and a cut one is left out',
  async (t) => {
    let stream;
    const { source } = await serve(t, (response) => {
      stream = startStream(response);
      stream.write(part(jpeg));
    });
    const watched = await streams(t, { source }, 1);
    stream.write(Buffer.concat([part(jpeg.subarray(0, -200)), part(larger)]));
    const [, second] = await watched.untilFrames(2);
    t.ok(second.width === 480 && showsScene(second, 1));
    stream.end();
    t.match(await watched.error(), /^the stream ended/);
  },
);

t.test('MJPEG through gst://uridecodebin does not stall', async (t) => {
  await streams(t, { source: `gst://uridecodebin uri=${(await serve(t, mjpeg)).source}`, timeout_s: 10 });
});

t.test('of a burst the newest is inferred, and the rest are counted', async (t) => {
  const burst = Buffer.concat([...Array(50).fill(part(jpeg)), part(larger)]);
  const { source } = await serve(t, (response) => startStream(response).write(burst));
  const { camera, frames } = watchCamera(t, { source, timeout_s: 30 });
  await until('the newest', () => frames.at(-1)?.width === 480);
  t.match(camera.counters(), { frames: 51, dropped: 51 - frames.length });
});

t.test('a JPEG is polled at fps, on one connection, through a busy moment', async (t) => {
  const started = performance.now();
  const { source, requests } = await serve(t, (response) =>
    requests.length === 2 ? response.writeHead(503).end() : snapshot(response),
  );
  await streams(t, { source, fps: 4 });
  t.ok(requests.length <= 2 + (4 * (performance.now() - started)) / 1000);
  t.equal(new Set(requests.map(({ socket }) => socket)).size, 1);
});

t.test("the tests' digest check agrees with curl", async (t) => {
  const { source } = await serve(t, sending('text/plain', 'in'), {
    check: loginCheck({ ...LOGIN, offers: ['SHA-256'] }),
  });
  const curl = (login) => promisify(execFile)('curl', ['-s', '--noproxy', '*', '--digest', '-u', login, source]);
  t.same([(await curl(`admin:${LOGIN.password}`)).stdout, (await curl('admin:wrong')).stdout], ['in', '']);
});

for (const offers of [['Basic'], ['MD5'], ['SHA-256'], ['Basic', 'MD5-sess']]) {
  t.test(`a login by ${offers}`, async (t) => {
    const check = loginCheck({ ...LOGIN, offers });
    await streams(t, {
      source: (await serve(t, mjpeg, { check })).source.replace('://', `://admin:${LOGIN.password}@`),
    });

    const { source, requests } = await serve(t, snapshot, { check });
    check.renew();
    const watched = await streams(t, { source, ...LOGIN });
    check.renew();
    await watched.untilFrames(watched.frames.length + 3);
    t.equal(check.refused, 0);
    t.equal(requests.at(-1).headers.authorization.startsWith('Basic'), offers.join() === 'Basic');
    await watched.camera.stop();

    t.match(await watchCamera(t, { source, ...LOGIN, password: 'wrong' }).error(), /refused the user name or password/);
    t.equal(check.refused, 1);
  });
}

t.test('a redirection is followed, and the login stays with the configured server', async (t) => {
  const elsewhere = await serve(t, mjpeg);
  const check = loginCheck({ ...LOGIN, offers: ['Basic'] });
  const { source } = await serve(t, (response) => response.writeHead(302, { Location: elsewhere.source }).end(), {
    check,
  });
  await streams(t, { source, ...LOGIN });
  t.equal(elsewhere.requests[0].headers.authorization, undefined);
});

for (const { name, tls, keys, isTrusted } of certificateCases(t)) {
  t.test(`https:// with a certificate that is ${name}`, async (t) => {
    const { source, requests } = await serve(t, snapshot, { tls });
    if (isTrusted) return streams(t, { source, ...keys });
    t.match(await watchCamera(t, { source, ...keys }).error(), /does not trust the camera's certificate.*ca_file/);
    t.equal(requests.length, 0);
  });
}

const huge = Buffer.from(jpeg);
huge.writeUInt32BE(0x30003000, huge.indexOf(Buffer.from([0xff, 0xc0])) + 5);
const endless = Buffer.concat([jpeg.subarray(0, -2), Buffer.alloc(33 * 2 ** 20)]);
for (const [respond, error] of [
  [(response) => response.writeHead(404).end(), /no stream at this path/],
  [(response) => response.writeHead(500).end(), /HTTP status 500/],
  [(response, { url }) => response.writeHead(302, { Location: url }).end(), /redirects too often/],
  [sending('text/html', '<html>'), /sends text\/html, and no complete JPEG/],
  [sending('video/mp4', jpeg), /sends video\/mp4/],
  [sending('image/jpeg', huge), /12288x12288, above the limit/],
  [sending('image/jpeg', endless), /above the limit of 32 MB/],
]) {
  t.test(`a fault: ${error.source}`, async (t) => {
    const watched = watchCamera(t, { source: (await serve(t, respond)).source });
    t.match(await watched.error(), error);
    await watched.camera.stop();
  });
}

t.test('a camera that is unreachable or falls silent is lost, and found again', async (t) => {
  t.match(await watchCamera(t, { source: `http://127.0.0.1:${await freePort()}/` }).error(), /^no connection/);
  const { source } = await serve(t, (response) => startStream(response).write(part(jpeg)));
  const { states } = watchCamera(t, { source, timeout_s: 0.3 });
  await until('a return', () => states().length >= 3);
  t.same(states().slice(0, 3), ['streaming', 'lost', 'streaming']);
});

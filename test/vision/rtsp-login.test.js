// How rtspsrc logs in, against a server that answers as each test tells it to.
import { once } from 'node:events';
import { createServer } from 'node:net';
import t from 'tap';
import { explainFault } from '../../dist/vision/capture/faults.js';
import { until } from '../support/wait.js';
import { startCamera } from './camera-rig.js';

const MINUTE_MS = 60_000;
const PAUSES_MS = [5000, MINUTE_MS, 10 * MINUTE_MS, 30 * MINUTE_MS];
const challenge = (nonce) => `401 Unauthorized\r\nWWW-Authenticate: Digest realm="camera", nonce="${nonce}"`;
const OFFER = '200 OK\r\nPublic: OPTIONS, DESCRIBE, SETUP, PLAY';
const NOT_FOUND = '404 Not Found';

async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** `answer` returns a status and headers, or null to hang up. `logins` are the requests that held one. */
async function startServer(t, answer) {
  const logins = [];
  const server = createServer((socket) => {
    socket.on('error', () => {});
    socket.setEncoding('utf8').on('data', (request) => {
      if (request.includes('Authorization:')) logins.push(request);
      const reply = answer(request);
      if (reply === null) socket.end();
      else socket.write(`RTSP/1.0 ${reply}\r\n${/^CSeq: \d+/m.exec(request)}\r\n\r\n`);
    });
  });
  return { address: await listen(t, server), logins };
}

function firstError(t, source) {
  return new Promise((resolve) => startCamera(t, { source }, ({ problem }) => resolve(problem.cause)));
}

t.test('a wrong password is tried once at a time, and four times in the first half hour', async (t) => {
  for (const [password, pausesMs] of [
    ['wrong', PAUSES_MS],
    ['reads%41two%41ways', PAUSES_MS.slice(1)],
  ]) {
    await t.test(password, async (t) => {
      const { address, logins } = await startServer(t, () => challenge('a'));
      const taken = [];
      const { setTimeout } = globalThis;
      t.capture(globalThis, 'setTimeout', (action, delayMs) => {
        const isPause = PAUSES_MS.includes(delayMs);
        if (isPause) taken.push(delayMs);
        return setTimeout(action, isPause && delayMs < 30 * MINUTE_MS ? 0 : delayMs);
      });
      t.match(await firstError(t, `rtsp://admin:${password}@${address}/a`), /refused the user name or password/);
      await until('the longest pause', () => taken.length === pausesMs.length);
      t.strictSame(taken, pausesMs);
      t.equal(logins.length, 4);
    });
  }
});

t.test('a login is given wherever a camera asks for one', async (t) => {
  const admit = (request, nonce, reply) => (request.includes(`nonce="${nonce}"`) ? reply : challenge(nonce));
  const isFirst = (request) => request.startsWith('OPTIONS');
  let hungUp = false;
  const elsewhere = await startServer(t, (request) => admit(request, 'b', NOT_FOUND));
  const cameras = {
    'with a new nonce for each request': (request) =>
      isFirst(request) ? admit(request, 'a', OFFER) : admit(request, 'b', NOT_FOUND),
    'after hanging up': (request) => {
      if (isFirst(request)) return OFFER;
      if (hungUp) return admit(request, 'a', NOT_FOUND);
      hungUp = true;
      return null;
    },
    'after a redirection': (request) =>
      isFirst(request) ? admit(request, 'a', OFFER) : `302 Moved\r\nLocation: rtsp://${elsewhere.address}/b`,
  };
  for (const [when, answer] of Object.entries(cameras)) {
    const { address } = await startServer(t, answer);
    t.match(await firstError(t, `rtsp://admin:right@${address}/a`), /no stream at this path/, when);
  }
});

t.test('a wrong path, in the words of GStreamer 1.16', async (t) => {
  const detail =
    'gstrtspsrc.c(6233): gst_rtspsrc_setup_auth (): rtspsrc0:\nNo supported authentication protocol was found';
  const fault = { kind: 'resource', message: 'Could not open resource for reading.', element: 'rtspsrc', detail };
  t.match(
    explainFault({ kind: 'rtsp', url: 'rtsp://camera.example/a' }, fault).cause,
    /^the camera has no stream at this path/,
  );
});

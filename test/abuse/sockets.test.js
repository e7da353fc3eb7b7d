import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import t from 'tap';
import { MAX_CONNECTIONS, MAX_CONNECTIONS_PER_ADDRESS, MAX_REQUESTS_PER_S } from '../../dist/outputs/http/listener.js';
import { MAX_BODY_BYTES } from '../../dist/outputs/http/routes.js';
import { SOCKET_NAME } from '../../dist/outputs/status-socket/address.js';
import { MAX_CLIENTS } from '../../dist/outputs/status-socket/server.js';
import { requestText, startServing } from '../outputs/http/rig.js';
import { until } from '../support/wait.js';

const HEAP_CAP_MB = 48;
const RESIDENT_CAP_MB = 200;
/** For the daemon's whole life. Unlike a deadline, it does not depend on what else the machine does. */
const CPU_CAP_S = 20;
const MIB = 2 ** 20;
/** More than the daemon may hold. */
const ENDLESS_BYTES = 256 * MIB;
const FLOOD_REQUESTS = 10 * MAX_REQUESTS_PER_S;

const rig = await startServing(t, {}, { NODE_OPTIONS: `--max-old-space-size=${HEAP_CAP_MB}` });
const { pid } = rig.daemon.child;
execFileSync('prlimit', [`--pid=${pid}`, `--cpu=${CPU_CAP_S}`, '--core=0']);
await rig.nextFrame('gate');

const HTTP = { host: '127.0.0.1', port: rig.port };
const STATUS = { path: join(rig.stateDir, SOCKET_NAME) };

const shapesWith = (header) => `POST /page/shapes/gate HTTP/1.1\r\nHost: localhost\r\n${header}\r\n\r\n`;
const traffic = async () => (await rig.health()).http;

/** `closed` resolves to all that the daemon sent. A refusal may come as a reset. */
function open(address) {
  const socket = connect(address).on('error', () => {});
  let said = '';
  socket.on('data', (bytes) => {
    said += bytes;
  });
  return { socket, closed: new Promise((resolve) => socket.on('close', () => resolve(said))) };
}

/** How much had been sent when the daemon disconnected. */
async function sendEndlessly(address, start, piece) {
  const { socket, closed } = open(address);
  const chunk = Buffer.from(piece.repeat(Math.ceil(MIB / 16 / piece.length)));
  let sent = 0;
  await pipeline(function* () {
    yield start;
    for (; sent < ENDLESS_BYTES; sent += chunk.length) yield chunk;
  }, socket).catch(() => {});
  await closed;
  return sent;
}

const ENDLESS = {
  'an endless path': [HTTP, 'GET /', 'a'],
  'an endless header': [HTTP, 'GET / HTTP/1.1\r\nCookie: ', 'a'],
  'endless headers': [HTTP, 'GET / HTTP/1.1\r\n', 'a: b\r\n'],
  'endless shapes': [HTTP, shapesWith(`Content-Length: ${ENDLESS_BYTES}`), '['],
  'endless shapes in chunks': [HTTP, shapesWith('Transfer-Encoding: chunked'), `400\r\n${'['.repeat(1024)}\r\n`],
  'endless requests that wait for no answer': [HTTP, '', requestText('/health')],
  'an endless line on the status socket': [STATUS, '{"request":"', 'a'],
  'endless requests on the status socket': [STATUS, '', '{"request":"status"}\n'],
};

for (const [name, sending] of Object.entries(ENDLESS)) {
  t.test(`it disconnects on ${name}`, async (t) => {
    const sent = await sendEndlessly(...sending);
    // The kernel takes some MiB that the daemon never reads.
    t.ok(sent < ENDLESS_BYTES / 4, `after ${sent / MIB} MiB`);
  });
}

t.test('the most expensive shapes that fit in a body are refused with a reason', async (t) => {
  const room = MAX_BODY_BYTES - 100;
  const zone = (name, points) => `[{"kind":"zones","name":"${name}","points":${points}}]`;
  const cases = [
    ['['.repeat(room), 400, /not a list of shapes/],
    [`[${'{},'.repeat(room / 3)}{}]`, 400, /not a list of shapes/],
    [zone('a', '['.repeat(room / 2) + ']'.repeat(room / 2)), 200, /"the points must be/],
    [zone('a', `[${'[0,1],'.repeat(room / 6)}[1,1]]`), 200, /the limit of 256 points/],
    [zone('a'.repeat(room), '[]'), 200, /limit is 64 characters/],
  ];
  for (const [body, status, text] of cases) {
    const reply = await rig.call('/page/shapes/gate', { method: 'POST', body });
    t.match({ status: reply.status, text: reply.text }, { status, text });
  }
});

t.test('excess connections to the status socket are refused or closed', async (t) => {
  const crowd = Array.from({ length: 20 * MAX_CLIENTS }, () => open(STATUS));
  for (const { socket } of crowd) socket.write('{"request":');
  t.strictSame(new Set(await Promise.all(crowd.map(({ closed }) => closed))), new Set(['']));
  t.ok(await until('the log', () => rig.daemon.stderr.includes(`turned a client away, as it has ${MAX_CLIENTS}`)));
});

t.test('clients that never finish their requests are limited, and then disconnected', async (t) => {
  await until('no connections', async () => (await traffic()).connections === 0);
  const before = await traffic();
  const unfinished = shapesWith(`Content-Length: ${MAX_BODY_BYTES}`) + ' '.repeat(MAX_BODY_BYTES - 1);
  const crowd = ['127.0.0.2', '127.0.0.3', '127.0.0.4'].flatMap((localAddress) =>
    Array.from({ length: 3 * MAX_CONNECTIONS_PER_ADDRESS }, () => open({ ...HTTP, localAddress })),
  );
  for (const { socket } of crowd) socket.write(unfinished);
  await Promise.all(crowd.map(({ closed }) => closed));
  t.match(await traffic(), {
    cut_off: before.cut_off + MAX_CONNECTIONS,
    turned_away: before.turned_away + crowd.length - MAX_CONNECTIONS,
  });
});

t.test('of a flood of requests, no more are served than the rate allows, and the rest are told to wait', async (t) => {
  const before = await traffic();
  const agent = new Agent({ keepAlive: true });
  t.teardown(() => agent.destroy());
  const statuses = [];
  const askOn = async () => {
    while (statuses.length < FLOOD_REQUESTS) statuses.push((await rig.call('/health', { agent })).status);
  };
  const beganMs = performance.now();
  await Promise.all(Array.from({ length: MAX_CONNECTIONS_PER_ADDRESS }, askOn));
  // A slower machine only raises this bound.
  const allowed = MAX_REQUESTS_PER_S * (1 + (performance.now() - beganMs) / 1000);
  const [served, refused] = [200, 429].map((wanted) => statuses.filter((status) => status === wanted).length);
  t.ok(served <= allowed, `it served ${served} and refused ${refused}`);
  t.equal(served + refused, statuses.length);
  t.match(await traffic(), { requests: before.requests + served, turned_away: before.turned_away + refused });
});

t.test('after all that, it is within its memory, detects and answers', async (t) => {
  const peakMb = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;
  t.ok(peakMb < RESIDENT_CAP_MB, `it held ${Math.round(peakMb)} MB at most`);
  await rig.nextFrame('gate');
  t.match(await rig.call('/health', { localAddress: '127.0.0.5' }), { status: 200 });
});

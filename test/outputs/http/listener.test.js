import { once } from 'node:events';
import { Agent } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import {
  Listener,
  MAX_CONNECTIONS_PER_ADDRESS,
  MAX_HEADER_BYTES,
  MAX_OVERFLOW,
  MAX_REQUESTS_PER_S,
} from '../../../dist/outputs/http/listener.js';
import { until } from '../../support/wait.js';
import { call, requestText, stalledSocket } from './rig.js';

const HELLO = { type: 'text/plain', body: 'hello' };
/** More than the kernel buffers. */
const HUGE = { type: 'image/jpeg', body: [Buffer.alloc(64 * 2 ** 20)] };

async function listen(t, handle, deadlineMs = 300_000) {
  const traffic = { connections: 0, requests: 0, turned_away: 0, cut_off: 0 };
  const listener = new Listener({
    host: '127.0.0.1',
    port: 0,
    traffic,
    handle: async (request) => handle(request),
    deadlineMs,
  });
  t.teardown(() => listener.close());
  return { traffic, port: await listener.open() };
}

t.test('a client that is silent, never ends its request or never reads is cut off at the deadline', async (t) => {
  const { traffic, port } = await listen(t, () => HUGE, 300);
  for (const sent of ['', 'GET / HTTP/1.1\r\nHo', requestText('/')]) (await stalledSocket(t, port)).write(sent);
  await until('the deadline', () => traffic.cut_off === 3 && traffic.connections === 0);
  t.equal(traffic.turned_away, 0);
});

t.test("the daemon's own slowness does not count towards the deadline", async (t) => {
  const { port } = await listen(t, () => sleep(1500, HELLO), 1000);
  t.match(await call(port, '/'), { status: 200, text: 'hello' });
});

t.test('a client that pipelines requests without reading has only one of them handled', async (t) => {
  const { traffic, port } = await listen(t, () => HUGE);
  (await stalledSocket(t, port)).write(requestText('/').repeat(1000));
  await until('the cut', () => traffic.cut_off > 0 && traffic.connections === 0);
  t.match(traffic, { requests: 1, cut_off: 1 });
});

t.test('connections beyond the limit are turned away, until one closes', async (t) => {
  const { traffic, port } = await listen(t, () => HELLO);
  const sockets = await Promise.all(Array.from({ length: MAX_CONNECTIONS_PER_ADDRESS }, () => stalledSocket(t, port)));
  await until('them all', () => traffic.connections === MAX_CONNECTIONS_PER_ADDRESS);
  t.match(await call(port, '/'), { status: 503, text: 'close a page', headers: { connection: 'close' } });
  t.equal(traffic.turned_away, 1);
  t.match(await call(port, '/', { localAddress: '127.0.0.2' }), { status: 200 }, 'others are still served');
  sockets[0].destroy();
  await until('room', () => traffic.connections < MAX_CONNECTIONS_PER_ADDRESS);
  t.match(await call(port, '/'), { status: 200 });
});

t.test('monitors are answered, however many viewers wait for snapshots or hold silent connections', async (t) => {
  const { traffic, port } = await listen(t, ({ url }) => (url.startsWith('/page/') ? new Promise(() => {}) : HELLO));
  const monitor = async () => {
    for (const path of ['/healthz', '/health', '/metrics?a=1']) t.match(await call(port, path), { status: 200 }, path);
  };
  const crowd = (length) => Promise.all(Array.from({ length }, () => stalledSocket(t, port)));
  for (const viewer of await crowd(MAX_CONNECTIONS_PER_ADDRESS)) viewer.write(requestText('/page/frame/gate'));
  await until('the viewers', () => traffic.requests === MAX_CONNECTIONS_PER_ADDRESS);
  await monitor();
  await crowd(200);
  await monitor();
  t.ok(traffic.connections <= MAX_CONNECTIONS_PER_ADDRESS + MAX_OVERFLOW, 'the silent ones are bounded');
});

t.test('requests beyond the rate are told to wait', async (t) => {
  const { traffic, port } = await listen(t, () => HELLO);
  const agent = new Agent({ keepAlive: true });
  t.teardown(() => agent.destroy());
  // With the clock stopped, the machine's speed does not matter.
  const now = process.hrtime.bigint();
  t.capture(process.hrtime, 'bigint', () => now);
  for (let count = 0; count < MAX_REQUESTS_PER_S; count++) await call(port, '/', { agent });
  t.match(await call(port, '/'), { status: 429, headers: { 'retry-after': '1' }, text: 'ask less often' });
  t.match(traffic, { requests: MAX_REQUESTS_PER_S, turned_away: 1 });
  t.match(await call(port, '/healthz'), { status: 200 }, 'monitors have a rate of their own');
});

t.test('large headers and what is not HTTP are refused', async (t) => {
  const { traffic, port } = await listen(t, () => HELLO);
  t.match(await call(port, '/', { headers: { cookie: 'x'.repeat(MAX_HEADER_BYTES) } }), { status: 431 });
  const socket = await stalledSocket(t, port);
  socket.write('\x16\x03\x01 as from https://\r\n\r\n');
  const [answer] = await Promise.all([text(socket), once(socket, 'close')]);
  t.match(answer, '400 Bad Request');
  t.equal(traffic.requests, 0);
});

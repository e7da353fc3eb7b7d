import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { startReloadable } from '../../daemon/reload-rig.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { freePort } from '../../support/ports.js';
import { until } from '../../support/wait.js';

export const TOKEN = 'c0ffee-a-token-for-the-tests';

/** One request on a connection of its own. Unlike `fetch`, it sends the path and the headers just as they are given. */
export async function call(port, path, { body, ...options } = {}) {
  const [response] = await once(
    request({ host: '127.0.0.1', port, path, agent: false, ...options }).end(body),
    'response',
  );
  const bytes = await buffer(response);
  return { status: response.statusCode, headers: response.headers, bytes, text: bytes.toString() };
}

/** A connection that reads nothing until it is resumed. */
export async function stalledSocket(t, port) {
  const socket = connect(port, '127.0.0.1').pause();
  t.teardown(() => socket.destroy());
  await once(socket, 'connect');
  return socket.on('error', () => {});
}

export const requestText = (path) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;

/** A real daemon that serves HTTP, behind Mosquitto. */
export async function startServing(t, config, env) {
  const [broker, port] = await Promise.all([startMosquitto(t), freePort()]);
  const http = { listen: `127.0.0.1:${port}`, ...config.http };
  const options = { env: { ...env, STEADYFRAME_HTTP__LISTEN: undefined } };
  const rig = await startReloadable(t, broker, { health: { interval_s: 1 }, ...config, http }, options);
  await until('HTTP', async () => (await rig.health()).http.port);
  return Object.assign(rig, {
    broker,
    port,
    url: `http://127.0.0.1:${port}/`,
    env: options.env,
    call: (path, more) => call(port, path, more),
  });
}

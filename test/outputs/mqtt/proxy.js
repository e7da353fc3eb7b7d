import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { generate, parser } from 'mqtt-packet';

/**
 * Stands in front of a real broker, to behave as other brokers do. `passes(packet, socket)` sees each packet from a
 * client, and what it does not pass is silently discarded. `tls` has the options of a TLS server.
 */
export async function startProxy(t, broker, passes, tls) {
  const sockets = new Set();
  const serve = (client) => {
    const upstream = connect({ host: '127.0.0.1', port: broker.port, noDelay: true });
    let protocolVersion;
    const reader = parser().on('packet', (packet) => {
      protocolVersion ??= packet.protocolVersion;
      if (passes(packet, client)) upstream.write(generate(packet, { protocolVersion }));
    });
    client.on('data', (bytes) => reader.parse(bytes)).on('close', () => upstream.end());
    upstream.pipe(client);
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
  };
  const server = tls ? createTlsServer(tls, serve) : createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = server.address();
  return { url: `mqtt://127.0.0.1:${port}`, port };
}

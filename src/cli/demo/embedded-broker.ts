import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { Aedes } from 'aedes';
import { LocalUsers } from '../../common/local-users.js';

interface EmbeddedBroker {
  url: string;
  port: number;
  close(): Promise<void>;
}

/**
 * A broker for the demo, on a free loopback port. It serves snapshots, so it admits the same users as the live page.
 */
export async function startEmbeddedBroker(): Promise<EmbeddedBroker> {
  const broker = await Aedes.createBroker();
  const users = new LocalUsers();
  const server = createServer({ noDelay: true }, async (socket) => {
    socket.on('error', () => socket.destroy());
    if ((await users.isTrusted(socket)) && !socket.destroyed) broker.handle(socket);
    else socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    url: `mqtt://127.0.0.1:${port}`,
    port,
    async close() {
      server.close();
      await new Promise<void>((resolve) => broker.close(resolve));
    },
  };
}

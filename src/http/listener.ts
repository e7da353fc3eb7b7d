import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo, Socket } from 'node:net';
import { monotonicMs } from '../clock.js';
import type { Traffic } from '../health/payload.js';
import { TokenBucket } from '../mqtt/token-bucket.js';
import { type Reply, send, text } from './reply.js';

// From Node.js 22 on, an import of it also loads the WebSocket client, which takes some 10 MB.
const { createServer } = createRequire(import.meta.url)('node:http') as typeof import('node:http');

export const MAX_CONNECTIONS = 64;
export const MAX_CONNECTIONS_PER_ADDRESS = 32;
export const MAX_REQUESTS_PER_S = 200;
export const MAX_HEADER_BYTES = 16 * 1024;
export const DEADLINE_MS = 20_000;

export interface ListenerOptions {
  host: string;
  port: number;
  /** Is counted up. */
  traffic: Traffic;
  /** Never rejects. */
  answer(request: IncomingMessage): Promise<Reply>;
  deadlineMs?: number;
}

interface Client {
  sockets: number;
  rate: TokenBucket;
}

interface Connection {
  client: Client;
  deadline: NodeJS.Timeout;
  /** The request whose answer is being made. */
  pending: IncomingMessage | null;
}

/**
 * A socket within its limits. Nothing is pushed and nothing is queued: a connection holds one answer at most, and only
 * until its deadline. So a viewer that stalls just gets nothing more.
 */
export class Listener {
  private readonly server = createServer({ maxHeaderSize: MAX_HEADER_BYTES });
  private readonly clients = new Map<string, Client>();
  private readonly sockets = new Map<Socket, Connection>();

  constructor(private readonly options: ListenerOptions) {
    this.server.maxConnections = MAX_CONNECTIONS;
    this.server.on('drop', () => options.traffic.turned_away++);
    this.server.on('connection', (socket) => this.onConnection(socket));
    this.server.on('request', (request, response) => void this.onRequest(request, response));
  }

  /** Gives the port. */
  async open(): Promise<number> {
    const { host, port, traffic } = this.options;
    await once(this.server.listen(port, host), 'listening');
    // From here on an error is a connection that could not be accepted.
    this.server.on('error', () => traffic.turned_away++);
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private onConnection(socket: Socket): void {
    const { traffic, deadlineMs = DEADLINE_MS } = this.options;
    const client = this.clientAt(socket.remoteAddress ?? '');
    if (client.sockets >= MAX_CONNECTIONS_PER_ADDRESS) {
      traffic.turned_away++;
      socket.destroy();
      return;
    }
    // Node.js's own timeouts do not cover an answer that is not read.
    const deadline = setTimeout(() => {
      // The wait for a slow camera's frame is not held against the client.
      if (connection.pending?.complete) deadline.refresh();
      else this.cutOff(socket);
    }, deadlineMs);
    const connection: Connection = { client, deadline, pending: null };
    this.sockets.set(socket, connection);
    client.sockets++;
    traffic.connections++;
    socket.on('close', () => {
      clearTimeout(deadline);
      this.sockets.delete(socket);
      client.sockets--;
      traffic.connections--;
    });
  }

  /** An address is remembered while there is room, so that connecting anew does not renew its rate. */
  private clientAt(address: string): Client {
    const known = this.clients.get(address);
    if (known) return known;
    if (this.clients.size > MAX_CONNECTIONS) {
      for (const [idle, { sockets }] of this.clients) if (sockets === 0) this.clients.delete(idle);
    }
    const client = { sockets: 0, rate: new TokenBucket(MAX_REQUESTS_PER_S) };
    this.clients.set(address, client);
    return client;
  }

  private async onRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { traffic, answer } = this.options;
    const { socket } = request;
    const known = this.sockets.get(socket);
    // A response has no socket while an earlier one is still being written.
    if (!known || !response.socket) return this.cutOff(socket);
    known.deadline.refresh();
    if (!known.client.rate.take(monotonicMs())) {
      traffic.turned_away++;
      const reply = text(`more than ${MAX_REQUESTS_PER_S} requests a second; ask less often`, 429);
      return send(response, { ...reply, headers: { 'retry-after': '1' } });
    }
    traffic.requests++;
    known.pending = request;
    const reply = await answer(request);
    known.pending = null;
    if (socket.destroyed) return;
    known.deadline.refresh();
    send(response, reply);
  }

  /** A reset also frees what the kernel holds for the connection. */
  private cutOff(socket: Socket): void {
    if (socket.destroyed) return;
    this.options.traffic.cut_off++;
    if (socket.writableEnded) socket.destroy();
    else socket.resetAndDestroy();
  }
}

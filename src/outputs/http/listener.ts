import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo, Socket } from 'node:net';
import { monotonicMs } from '../../common/time.js';
import { TokenBucket } from '../../common/token-bucket.js';
import type { Traffic } from '../../common/types/health.js';
import { type Reply, send, text } from './response.js';

// From Node.js 22 on, an import of it also loads the WebSocket client, which takes some 10 MB.
const { createServer } = createRequire(import.meta.url)('node:http') as typeof import('node:http');

export const MAX_CONNECTIONS = 64;
export const MAX_CONNECTIONS_PER_ADDRESS = 32;
/** Connections past those limits that are kept until their request shows whether it is a monitor's. */
export const MAX_OVERFLOW = 64;
export const MAX_REQUESTS_PER_S = 200;
export const MAX_HEADER_BYTES = 16 * 1024;
export const DEADLINE_MS = 20_000;

/** These are answered at once and hold nothing, so viewers must not be able to crowd them out. */
const MONITORING = /^\/(?:healthz|health|metrics)(?:\?|$)/;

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
  monitoringRate: TokenBucket;
}

interface Connection {
  client: Client;
  /** It came past the limits, and gets one answer. */
  isOverflow: boolean;
  deadline: NodeJS.Timeout;
  /** The request whose answer is being made. */
  pending: IncomingMessage | null;
}

function refusalFor({ client, isOverflow }: Connection, { url = '' }: IncomingMessage): Reply | null {
  const isMonitoring = MONITORING.test(url);
  if (isOverflow && !isMonitoring) {
    const limits = `${MAX_CONNECTIONS} connections, or ${MAX_CONNECTIONS_PER_ADDRESS} from one address`;
    return text(`there are already ${limits}; close a page or a connection`, 503);
  }
  if ((isMonitoring ? client.monitoringRate : client.rate).take(monotonicMs())) return null;
  return text(`more than ${MAX_REQUESTS_PER_S} requests a second; ask less often`, 429);
}

/**
 * A socket within its limits. Nothing is pushed and nothing is queued: a connection holds one answer at most, and only
 * until its deadline. So a viewer that stalls just gets nothing more.
 */
export class Listener {
  private readonly server = createServer({ maxHeaderSize: MAX_HEADER_BYTES });
  private readonly clients = new Map<string, Client>();
  private readonly sockets = new Map<Socket, Connection>();
  /** Oldest first. */
  private readonly overflow = new Set<Socket>();

  constructor(private readonly options: ListenerOptions) {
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
    const isOverflow =
      client.sockets >= MAX_CONNECTIONS_PER_ADDRESS || this.sockets.size - this.overflow.size >= MAX_CONNECTIONS;
    if (isOverflow) this.addOverflow(socket);
    else client.sockets++;
    // Node.js's own timeouts do not cover an answer that is not read.
    const deadline = setTimeout(() => {
      // The wait for a slow camera's frame is not held against the client.
      if (connection.pending?.complete) deadline.refresh();
      else this.cutOff(socket);
    }, deadlineMs);
    const connection: Connection = { client, isOverflow, deadline, pending: null };
    this.sockets.set(socket, connection);
    traffic.connections++;
    socket.on('close', () => {
      clearTimeout(deadline);
      this.sockets.delete(socket);
      this.overflow.delete(socket);
      if (!isOverflow) client.sockets--;
      traffic.connections--;
    });
  }

  /** The oldest makes room, so that silent connections cannot keep a monitor out. */
  private addOverflow(socket: Socket): void {
    const [oldest] = this.overflow;
    if (oldest && this.overflow.size >= MAX_OVERFLOW) {
      // One that has had its answer is counted already.
      if (oldest.bytesWritten === 0) this.options.traffic.turned_away++;
      this.overflow.delete(oldest);
      this.sockets.delete(oldest);
      oldest.destroy();
    }
    this.overflow.add(socket);
  }

  /** An address is remembered while there is room, so that connecting anew does not renew its rate. */
  private clientAt(address: string): Client {
    const known = this.clients.get(address);
    if (known) return known;
    if (this.clients.size > MAX_CONNECTIONS) {
      for (const [idle, { sockets }] of this.clients) if (sockets === 0) this.clients.delete(idle);
    }
    const client = {
      sockets: 0,
      rate: new TokenBucket(MAX_REQUESTS_PER_S),
      monitoringRate: new TokenBucket(MAX_REQUESTS_PER_S),
    };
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
    if (known.isOverflow) response.setHeader('connection', 'close');
    const refusal = refusalFor(known, request);
    if (refusal) {
      traffic.turned_away++;
      return send(response, { ...refusal, headers: { 'retry-after': '1' } });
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

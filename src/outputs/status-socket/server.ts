import { once } from 'node:events';
import { chmodSync, lstatSync, mkdirSync, rmSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { addressIn, privateFolderIn, SOCKET_NAME } from './address.js';
import type { ResponseMessage, Responses } from './protocol.js';

export const MAX_CLIENTS = 16;
export const MAX_REQUEST_LENGTH = 1024;
const CLIENT_DEADLINE_MS = 3000;
const RETRY_MS = 2000;

type Handlers = { [Request in keyof Responses]?: () => Responses[Request] | Promise<Responses[Request]> };

interface StatusServerOptions {
  folder: string;
  handlers: Handlers;
  log: Log;
  /** Serves in the private folder inside `folder`. */
  isPrivate?: boolean;
  retryMs?: number;
}

/** A daemon that was killed leaves its socket behind. Nothing else is ever removed. */
async function clearStaleSocket(path: string): Promise<void> {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found) return;
  if (!found.isSocket()) throw new UserError('failed', 'a file with that name is not a socket', 'remove it');
  const probe = connect(path);
  const errorCode = await once(probe, 'connect').then(
    () => null,
    ({ code }: NodeJS.ErrnoException) => code,
  );
  probe.destroy();
  if (errorCode !== 'ECONNREFUSED')
    throw new UserError('failed', 'another daemon has it', 'give each its own state_dir');
  rmSync(path);
}

async function handleRequest(line: string, handlers: Handlers): Promise<ResponseMessage<unknown>> {
  try {
    if (line.length > MAX_REQUEST_LENGTH) throw new Error(`a request has at most ${MAX_REQUEST_LENGTH} characters`);
    const request: unknown = JSON.parse(line)?.request;
    const handler = Object.entries(handlers).find(([name]) => name === request)?.[1];
    if (!handler) throw new Error(`set "request" to one of ${Object.keys(handlers).join(', ')}`);
    return { schema: 1, ok: true, answer: await handler() };
  } catch (error) {
    return { schema: 1, ok: false, error: messageOf(error) };
  }
}

function serveClient(client: Socket, handlers: Handlers): void {
  let stage: 'reading' | 'handling' | 'responded' = 'reading';
  // The time that the daemon takes to respond does not count towards the client's deadline.
  const deadline = setTimeout(() => stage === 'handling' || client.destroy(), CLIENT_DEADLINE_MS);
  let received = '';
  client.on('close', () => clearTimeout(deadline));
  // An error here only means that the client disconnected early.
  client.on('error', () => {});
  client.setEncoding('utf8').on('data', (text: string) => {
    if (stage !== 'reading') return void client.destroy();
    received += text;
    const [line = '', rest] = received.split('\n', 2);
    if (rest === undefined && line.length <= MAX_REQUEST_LENGTH) return;
    stage = 'handling';
    void handleRequest(line, handlers).then((response) => {
      if (client.destroyed) return;
      stage = 'responded';
      deadline.refresh();
      client.end(`${JSON.stringify(response)}\n`);
    });
  });
}

function prepareFolder({ folder, isPrivate }: StatusServerOptions): string {
  mkdirSync(folder, { recursive: true });
  if (!isPrivate) return folder;
  // The folder restricts access, because a socket's own mode can be set only once it is listening.
  const inner = privateFolderIn(folder);
  mkdirSync(inner, { recursive: true, mode: 0o700 });
  chmodSync(inner, 0o700);
  return inner;
}

async function listenUntil(stop: AbortSignal, options: StatusServerOptions): Promise<void> {
  const { handlers, log, isPrivate, retryMs = RETRY_MS } = options;
  const { path, release } = addressIn(prepareFolder(options));
  const clients = new Set<Socket>();
  const server = createServer((client) => {
    clients.add(client.on('close', () => clients.delete(client)));
    serveClient(client, handlers);
  });
  server.maxConnections = MAX_CLIENTS;
  // The log counts the repeats.
  server.on('drop', () => log.warn(`the status socket turned a client away, as it has ${MAX_CLIENTS} already`));
  try {
    await clearStaleSocket(path);
    await once(server.listen({ path, readableAll: !isPrivate, writableAll: !isPrivate }), 'listening');
    server.on('error', (error) => log.warn(`the status socket lost a client: ${error.message}`));
    // If its folder is removed, the socket disappears and has to be created again.
    const exists = (): Promise<boolean> => lstat(path).then(Boolean, () => false);
    while (!stop.aborted && (await exists())) await sleep(retryMs, undefined, { signal: stop }).catch(() => {});
  } finally {
    for (const client of clients) client.destroy();
    // Closing removes the socket file by its address, so the address is released afterwards.
    server.close(release);
  }
}

/** Serves the folder's socket until `stop`. It never rejects: if it cannot listen, it logs why and keeps trying. */
export async function serveStatus(stop: AbortSignal, options: StatusServerOptions): Promise<void> {
  const { folder, log, isPrivate, retryMs = RETRY_MS } = options;
  const [served, command] = isPrivate ? [privateFolderIn(folder), 'reload'] : [folder, 'status'];
  let lastReason: string | null = null;
  while (!stop.aborted) {
    await listenUntil(stop, options).catch((error) => {
      const reason = error instanceof UserError ? error.message : `${codeOf(error)}; its folder must be writable`;
      if (reason === lastReason) return;
      lastReason = reason;
      log.warn(
        `the status socket ${join(served, SOCKET_NAME)} cannot be opened (${reason}); ` +
          `detection goes on, but \`steadyframe ${command}\` will not find this daemon`,
      );
    });
    await sleep(retryMs, undefined, { signal: stop }).catch(() => {});
  }
}

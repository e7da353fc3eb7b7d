import { connect } from 'node:net';
import { join } from 'node:path';
import { messageOf, UserError } from '../../common/errors.js';
import { type Address, addressIn, SOCKET_NAME } from './address.js';
import type { DaemonStatus, ResponseMessage, Responses } from './protocol.js';

const RESPONSE_TIMEOUT_MS = 5000;
const MAX_RESPONSE_LENGTH = 2 ** 20;
/** There is no socket, a killed daemon left it behind, or the folder belongs to another user. */
const NO_DAEMON_ERRORS = ['ENOENT', 'ENOTDIR', 'ECONNREFUSED', 'EACCES'];

async function exchange(path: string, request: string, timeoutMs: number): Promise<string> {
  const socket = connect({ path, signal: AbortSignal.timeout(timeoutMs) }).setEncoding('utf8');
  socket.write(`${JSON.stringify({ request })}\n`);
  let response = '';
  for await (const text of socket) {
    response += text;
    if (response.length > MAX_RESPONSE_LENGTH) throw new Error('its response is too long');
  }
  if (response === '') throw new Error('it hung up');
  return response;
}

/** Returns null if no daemon listens in the folder. Throws if one does, but does not respond. */
export async function callDaemon<Request extends keyof Responses>(
  folder: string,
  request: Request,
  timeoutMs = RESPONSE_TIMEOUT_MS,
): Promise<Responses[Request] | null> {
  let address: Address | undefined;
  try {
    address = addressIn(folder);
    const response: ResponseMessage<Responses[Request]> = JSON.parse(await exchange(address.path, request, timeoutMs));
    if (response.ok) return response.answer;
    throw new Error(response.error);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (NO_DAEMON_ERRORS.includes(code)) return null;
    const reason = code === 'ABORT_ERR' ? `nothing came in ${timeoutMs / 1000} s` : messageOf(error);
    throw new UserError(
      'failed',
      `the daemon at ${join(folder, SOCKET_NAME)} does not answer (${reason})`,
      'try again, and then restart it',
    );
  } finally {
    address?.release();
  }
}

/** Returns the status of the first daemon in these folders that matches. */
export async function findDaemon(
  folders: string[],
  matches: (status: DaemonStatus) => boolean = () => true,
): Promise<DaemonStatus | null> {
  for (const folder of folders) {
    const status = await callDaemon(folder, 'status');
    if (status && matches(status)) return status;
  }
  return null;
}

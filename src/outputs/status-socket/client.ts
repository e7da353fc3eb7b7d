import { connect } from 'node:net';
import { join } from 'node:path';
import { messageOf, UserError } from '../../common/errors.js';
import { type Address, addressIn, SOCKET_NAME } from './address.js';
import type { Answers, DaemonStatus, Reply } from './protocol.js';

const ANSWER_DEADLINE_MS = 5000;
const MAX_REPLY_LENGTH = 2 ** 20;
/** No socket, one that a killed daemon left, or a folder that is another user's. */
const NOBODY_THERE = ['ENOENT', 'ENOTDIR', 'ECONNREFUSED', 'EACCES'];

async function exchange(path: string, request: string, deadlineMs: number): Promise<string> {
  const socket = connect({ path, signal: AbortSignal.timeout(deadlineMs) }).setEncoding('utf8');
  socket.write(`${JSON.stringify({ request })}\n`);
  let reply = '';
  for await (const text of socket) {
    reply += text;
    if (reply.length > MAX_REPLY_LENGTH) throw new Error('its answer has no end');
  }
  if (reply === '') throw new Error('it hung up');
  return reply;
}

/** Null when no daemon listens in the folder. Throws when one does, but gives no answer. */
export async function callDaemon<Request extends keyof Answers>(
  folder: string,
  request: Request,
  deadlineMs = ANSWER_DEADLINE_MS,
): Promise<Answers[Request] | null> {
  let address: Address | undefined;
  try {
    address = addressIn(folder);
    const reply: Reply<Answers[Request]> = JSON.parse(await exchange(address.path, request, deadlineMs));
    if (reply.ok) return reply.answer;
    throw new Error(reply.error);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (NOBODY_THERE.includes(code)) return null;
    const reason = code === 'ABORT_ERR' ? `nothing came in ${deadlineMs / 1000} s` : messageOf(error);
    throw new UserError(
      'bad_request',
      `the daemon at ${join(folder, SOCKET_NAME)} does not answer (${reason})`,
      `try again, and then restart it`,
    );
  } finally {
    address?.release();
  }
}

/** The first daemon in these folders that is wanted. */
export async function findDaemon(
  folders: string[],
  isWanted: (status: DaemonStatus) => boolean = () => true,
): Promise<DaemonStatus | null> {
  for (const folder of folders) {
    const status = await callDaemon(folder, 'status');
    if (status && isWanted(status)) return status;
  }
  return null;
}

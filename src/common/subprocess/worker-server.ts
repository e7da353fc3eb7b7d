import { type Problem, problemOf } from '../errors.js';

/** What a worker can be asked. Both what it is given and what it gives travel as JSON. */
export type RequestHandlers = Record<string, (about: never) => Promise<unknown>>;
export type Reply = { serveRequest: unknown } | { error: Problem };

function reply(message: Reply): void {
  // An ordinary exit runs libraries' destructors, which can hang.
  process.send?.(message, undefined, undefined, () => process.kill(process.pid, 'SIGKILL'));
}

function refuse(error: unknown): void {
  reply({ error: problemOf(error) });
}

/** Makes this process the other end of `ask`: it answers one question, and ends. */
export function serveRequest(questions: RequestHandlers): void {
  process.on('uncaughtException', refuse);
  process.once('message', (about) => {
    questions[process.argv[2] ?? '']?.(about as never).then((serveRequest) => reply({ serveRequest }), refuse);
  });
}

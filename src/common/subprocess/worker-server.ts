import { type Problem, problemOf } from '../errors.js';

/** A worker's functions by name. Their arguments and results travel as JSON. */
export type RequestHandlers = Record<string, (request: never) => Promise<unknown>>;
export type WorkerResponse = { result: unknown } | { error: Problem };

function respond(response: WorkerResponse): void {
  // An ordinary exit runs libraries' destructors, which can hang.
  process.send?.(response, undefined, undefined, () => process.kill(process.pid, 'SIGKILL'));
}

function respondWithError(error: unknown): void {
  respond({ error: problemOf(error) });
}

/** Makes this process the worker of a `workerClient`. It handles one request, and exits. */
export function serveRequest(handlers: RequestHandlers): void {
  process.on('uncaughtException', respondWithError);
  process.once('message', (request) => {
    handlers[process.argv[2] ?? '']?.(request as never).then((result) => respond({ result }), respondWithError);
  });
}

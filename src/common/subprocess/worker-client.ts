import { UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import { packagePath } from '../package.js';
import { type ChildOptions, runChild } from './child.js';
import type { HangLimits } from './hang-detector.js';
import { describeExit } from './programs.js';
import type { RequestHandlers, WorkerResponse } from './worker-server.js';

export interface WorkerOptions extends Pick<ChildOptions, 'signal' | 'lockFd' | 'lowPriority'> {
  log: Log;
}

/** The worker ended without a response. `outcome` completes "the process ...". */
export class WorkerDied extends Error {
  constructor(
    readonly outcome: string,
    readonly outOfMemory: boolean,
  ) {
    super(`the process ${outcome}`);
  }
}

type WorkerClient<Handlers extends RequestHandlers> = <Name extends keyof Handlers & string>(
  name: Name,
  request: Parameters<Handlers[Name]>[0],
  options: WorkerOptions,
) => Promise<Awaited<ReturnType<Handlers[Name]>>>;

/**
 * Returns a function that runs each request in a new process, for work that may crash or hang inside NVIDIA's libraries.
 * `script` must call `serveRequest`.
 */
export function workerClient<Handlers extends RequestHandlers>(
  script: string,
  limits: HangLimits,
): WorkerClient<Handlers> {
  return async (name, request, { log, ...options }) => {
    const { hung, status, signal, ...exit } = await runChild({
      ...options,
      name: 'the GPU worker process',
      command: [process.execPath, packagePath(`dist/${script}`), name],
      limits,
      request,
      onLine: log.debug,
    });
    const response = exit.response as WorkerResponse | undefined;
    if (!response)
      throw new WorkerDied(hung ? 'hung, and was killed' : describeExit(status, signal), !hung && signal === 'SIGKILL');
    if ('error' in response) throw UserError.from(response.error);
    return response.result as never;
  };
}

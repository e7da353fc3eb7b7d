import { UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import { packagePath } from '../package.js';
import { type ChildOptions, runChild } from './child.js';
import type { HangLimits } from './hang-detector.js';
import { describeExit } from './programs.js';
import type { Reply, RequestHandlers } from './worker-server.js';

export interface WorkerOptions extends Pick<ChildOptions, 'signal' | 'lockFd' | 'expendable'> {
  log: Log;
}

/** The process gave no reply. `fate` completes "the process ...". */
export class WorkerDied extends Error {
  constructor(
    readonly fate: string,
    readonly outOfMemory: boolean,
  ) {
    super(`the process ${fate}`);
  }
}

type Ask<Table extends RequestHandlers> = <Question extends keyof Table & string>(
  question: Question,
  about: Parameters<Table[Question]>[0],
  asker: WorkerOptions,
) => Promise<Awaited<ReturnType<Table[Question]>>>;

/** Has a process of its own do what may crash or hang inside NVIDIA's libraries. `script` calls `answer`. */
export function workerClient<Table extends RequestHandlers>(script: string, limits: HangLimits): Ask<Table> {
  return async (question, about, { log, ...options }) => {
    const { reply, hung, status, signal } = await runChild({
      ...options,
      name: 'the process that tries the GPU',
      command: [process.execPath, packagePath(`dist/${script}`), question],
      limits,
      request: about,
      onLine: log.debug,
    });
    const given = reply as Reply | undefined;
    if (!given)
      throw new WorkerDied(hung ? 'hung, and was killed' : describeExit(status, signal), !hung && signal === 'SIGKILL');
    if ('error' in given) throw UserError.from(given.error);
    return given.serveRequest as never;
  };
}

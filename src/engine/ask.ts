import { describeExit } from '../board/programs.js';
import { LOAD_LIMITS, type WorkLimits } from '../board/work-watch.js';
import { UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import { packagePath } from '../package.js';
import type { QuestionTable, Reply } from './answer.js';
import { type ChildOptions, runChild } from './child.js';
import type { Questions } from './worker.js';

export interface Asker extends Pick<ChildOptions, 'signal' | 'lockFd' | 'expendable'> {
  log: Log;
}

/** The process gave no reply. `fate` completes "the process ...". */
export class NoReply extends Error {
  constructor(
    readonly fate: string,
    readonly outOfMemory: boolean,
  ) {
    super(`the process ${fate}`);
  }
}

type Ask<Table extends QuestionTable> = <Question extends keyof Table & string>(
  question: Question,
  about: Parameters<Table[Question]>[0],
  asker: Asker,
) => Promise<Awaited<ReturnType<Table[Question]>>>;

/** Has a process of its own do what may crash or hang inside NVIDIA's libraries. `script` calls `answer`. */
export function askWorker<Table extends QuestionTable>(script: string, limits: WorkLimits): Ask<Table> {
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
      throw new NoReply(hung ? 'hung, and was killed' : describeExit(status, signal), !hung && signal === 'SIGKILL');
    if ('error' in given) throw new UserError(given.error, given.exitCode);
    return given.answer as never;
  };
}

export const ask = askWorker<Questions>('engine/worker.js', LOAD_LIMITS);

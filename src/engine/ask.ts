import { describeExit } from '../board/programs.js';
import { UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import { packagePath } from '../package.js';
import { LOAD_LIMITS } from '../work-watch.js';
import { type ChildOptions, runChild } from './child.js';
import type { Questions, Reply } from './worker.js';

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

/** Has a process of its own do what may crash or hang inside NVIDIA's libraries. */
export async function ask<Question extends keyof Questions>(
  question: Question,
  about: Parameters<Questions[Question]>[0],
  { log, ...options }: Asker,
): Promise<Awaited<ReturnType<Questions[Question]>>> {
  const { reply, hung, status, signal } = await runChild({
    ...options,
    name: 'the process that tries the GPU',
    command: [process.execPath, packagePath('dist/engine/worker.js'), question],
    limits: LOAD_LIMITS,
    request: about,
    onLine: log.debug,
  });
  const given = reply as Reply | undefined;
  if (!given)
    throw new NoReply(hung ? 'hung, and was killed' : describeExit(status, signal), !hung && signal === 'SIGKILL');
  if ('error' in given) throw new UserError(given.error, given.exitCode);
  return given.answer as Awaited<ReturnType<Questions[Question]>>;
}

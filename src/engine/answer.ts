import { EXIT_FAILURE, messageOf, UserError } from '../errors.js';

/** What a worker can be asked. Both what it is given and what it gives travel as JSON. */
export type QuestionTable = Record<string, (about: never) => Promise<unknown>>;
export type Reply = { answer: unknown } | { error: string; exitCode: number };

function reply(message: Reply): void {
  // An ordinary exit runs libraries' destructors, which can hang.
  process.send?.(message, undefined, undefined, () => process.kill(process.pid, 'SIGKILL'));
}

function refuse(error: unknown): void {
  reply({ error: messageOf(error), exitCode: error instanceof UserError ? error.exitCode : EXIT_FAILURE });
}

/** Makes this process the other end of `ask`: it answers one question, and ends. */
export function answer(questions: QuestionTable): void {
  process.on('uncaughtException', refuse);
  process.once('message', (about) => {
    questions[process.argv[2] ?? '']?.(about as never).then((answer) => reply({ answer }), refuse);
  });
}

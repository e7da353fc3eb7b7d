export const EXIT_FAILURE = 1;
export const EXIT_USAGE = 2;
export const EXIT_BAD_CONFIG = 78;

/** A failure that the user can mend. Its message names the cause and the fix, and is shown without a stack. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly exitCode: number = EXIT_FAILURE,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** As in `ENOENT`, or else the message. */
export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? messageOf(error);
}

/** Our error messages end in their fix, after a semicolon. `otherwise` is for one that does not. */
export function causeAndFix(message: string, otherwise: string): [cause: string, fix: string] {
  const [, cause, fix] = /^(.*); ([^()]*(?:\([^()]*\)[^()]*)*)$/s.exec(message) ?? [];
  return cause && fix ? [cause, fix] : [message, otherwise];
}

/** Libraries follow their reason with a stack or a list of paths. */
export function firstLine(error: unknown): string {
  return messageOf(error).trim().split('\n')[0] ?? '';
}

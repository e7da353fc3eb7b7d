export const EXIT_FAILURE = 1;
export const EXIT_USAGE = 2;
export const EXIT_BAD_CONFIG = 78;

export type ErrorCode =
  | 'bad_usage'
  | 'bad_config'
  /** A command over MQTT or a request over HTTP. */
  | 'bad_request'
  | 'bad_model'
  /** A model whose tensors no rebuild of its engine can make usable. */
  | 'unsupported_tensor'
  /** A camera, a video or an image file. */
  | 'bad_source'
  | 'clocks_failed'
  | 'engine_failed'
  | 'vision_failed'
  | 'failed'
  /** Not a UserError: a crash, or a library's own error. */
  | 'internal';

/** An error as plain data, which can cross a process border. Code decides by `code`, and never by the wording. */
export interface Problem {
  code: ErrorCode;
  cause: string;
  /** What the user can do. Null where there is nothing, or where the cause lists several faults with their fixes. */
  fix: string | null;
}

export function describeProblem({ cause, fix }: Pick<Problem, 'cause' | 'fix'>): string {
  return fix === null ? cause : `${cause}; ${fix}`;
}

/** A failure that the user can fix. It is shown without a stack. */
export class UserError extends Error implements Problem {
  constructor(
    readonly code: ErrorCode,
    override readonly cause: string,
    readonly fix: string | null = null,
  ) {
    super(describeProblem({ cause, fix }));
  }

  static from({ code, cause, fix }: Problem): UserError {
    return new UserError(code, cause, fix);
  }
}

export function problemOf(error: unknown): Problem {
  if (error instanceof UserError) return { code: error.code, cause: error.cause, fix: error.fix };
  return { code: 'internal', cause: messageOf(error), fix: null };
}

export function exitCodeOf({ code }: Pick<Problem, 'code'>): number {
  if (code === 'bad_config') return EXIT_BAD_CONFIG;
  return code === 'bad_usage' ? EXIT_USAGE : EXIT_FAILURE;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns a system error's code, such as `ENOENT`, or else the message. */
export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? messageOf(error);
}

/** Libraries follow their reason with a stack or a list of paths. */
export function firstLine(error: unknown): string {
  return messageOf(error).trim().split('\n')[0] ?? '';
}

import { problemOf, UserError } from '../common/errors.js';

export interface Failure {
  cause: string;
  fix: string;
  /** Whether the same build would fail again. A transient failure depends on conditions such as free memory. */
  permanent: boolean;
}

export class EngineError extends UserError {
  constructor(readonly failure: Failure) {
    super('engine_failed', failure.cause, failure.fix);
  }
}

export function transientError(cause: string, fix: string): EngineError {
  return new EngineError({ cause, fix, permanent: false });
}

export function permanentError(cause: string, fix: string): EngineError {
  return new EngineError({ cause, fix, permanent: true });
}

export function failureOf(error: unknown): Failure {
  if (error instanceof EngineError) return error.failure;
  const { cause, fix } = problemOf(error);
  return { cause, fix: fix ?? 'run `steadyframe doctor`', permanent: false };
}

import { causeAndFix, messageOf, UserError } from '../common/errors.js';

export interface Failure {
  cause: string;
  remedy: string;
  /** The same build would fail again. Otherwise the circumstances may change, as free memory does. */
  lasting: boolean;
}

export class EngineError extends UserError {
  constructor(readonly failure: Failure) {
    super('engine_failed', failure.cause, failure.remedy);
  }
}

export function transientError(cause: string, remedy: string): EngineError {
  return new EngineError({ cause, remedy, lasting: false });
}

export function lasting(cause: string, remedy: string): EngineError {
  return new EngineError({ cause, remedy, lasting: true });
}

export function failureOf(error: unknown): Failure {
  if (error instanceof EngineError) return error.failure;
  const [cause, remedy] = causeAndFix(messageOf(error), 'run `steadyframe doctor`');
  return { cause, remedy, lasting: false };
}

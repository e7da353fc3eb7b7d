import { describeProblem, type Problem, UserError } from '../common/errors.js';
import { printable } from '../common/text.js';
import type { Origin } from './raw-config.js';
import type { Settings } from './settings.js';

export const MAX_FAULTS_SHOWN = 100;

/** Why a value is rejected. The cause follows the key's name, as in "must be a path". */
export interface Reason extends Pick<Problem, 'cause' | 'fix'> {
  /** The value as it was typed, if it may be shown to the config's author. */
  value?: string;
}

/** One mistake in the config file, an environment variable or a flag. */
export interface Fault extends Reason {
  origin: Origin;
  /** The key, level by level. Empty when the fault is not about one key. */
  path: string[];
}

function causeWithValue({ cause, value }: Reason): string {
  return value === undefined ? cause : `${cause}, not "${value}"`;
}

export function describeReason(reason: Reason): string {
  return describeProblem({ cause: causeWithValue(reason), fix: reason.fix });
}

/** Thrown by a format, which does not know the key that it reads. */
export class InvalidValue extends UserError {
  constructor(readonly reason: Reason) {
    super('bad_config', causeWithValue(reason), reason.fix);
  }
}

export function reject(cause: string, fix: string | null = null): never {
  throw new InvalidValue({ cause, fix });
}

/** A typo can turn a URL or a `password:x` into a key or a value, so errors quote only plain words. */
export function isSafeToQuote(text: string): boolean {
  return /^[^:@=]{1,64}$/.test(text);
}

function locationOf({ origin, path }: Fault): string {
  if (origin.kind === 'flag') return origin.flag;
  if (origin.kind === 'environment') return `environment variable ${origin.variable}`;
  const place = origin.line === undefined ? origin.file : `${origin.file}:${origin.line}`;
  // YAML reads a password such as {a: b} as nested keys, which must not be shown.
  const keyLevel = path[0] === 'cameras' ? 2 : 1;
  const levels = path[keyLevel] === 'password' ? path.slice(0, keyLevel + 1) : path;
  const key = levels.map((name) => (isSafeToQuote(name) ? name : '<key>')).join('.');
  return key === '' ? place : `${place}: ${key}`;
}

function lineOf({ origin }: Fault): number {
  return origin.kind === 'file' ? (origin.line ?? 0) : Number.MAX_SAFE_INTEGER;
}

function summarise(faults: Fault[]): string {
  const origin = faults[0]?.origin;
  const place = origin?.kind === 'file' && origin.line !== undefined ? ` at line ${origin.line}` : '';
  return `the config has ${faults.length === 1 ? 'a fault' : `${faults.length} faults${place && ', the first'}`}${place}`;
}

/** Its message has a line for each fault, in the order of the file. Bad flags are reported alone, as bad usage. */
export class ConfigError extends UserError {
  /** The number of faults and the line of the first, for users who may not read the config. */
  readonly summary: string;
  /** The faults without their values, for reports that are passed on: a misplaced value may be a password. */
  readonly problems: Problem[];

  constructor(
    faults: Fault[],
    /** The settings with the default for each invalid key. Null when the file could not be parsed. */
    readonly validSettings: Settings | null = null,
  ) {
    const flagFaults = faults.filter(({ origin }) => origin.kind === 'flag');
    const code = flagFaults.length > 0 ? 'bad_usage' : 'bad_config';
    const reported = flagFaults.length > 0 ? flagFaults : faults.toSorted((a, b) => lineOf(a) - lineOf(b));
    const byLine = new Map(
      reported.map((fault) => [printable(`${locationOf(fault)}: ${describeReason(fault)}`), fault]),
    );
    const lines = [...byLine.keys()];
    if (lines.length > MAX_FAULTS_SHOWN) lines.splice(MAX_FAULTS_SHOWN, lines.length, 'and more faults after these');
    super(code, lines.join('\n'));
    const distinct = [...byLine.values()];
    this.summary = summarise(distinct);
    this.problems = distinct.slice(0, MAX_FAULTS_SHOWN).map((fault) => ({
      code,
      cause: printable(`${locationOf(fault)}: ${fault.cause}`),
      fix: fault.fix && printable(fault.fix),
    }));
  }
}

import { UserError } from '../common/errors.js';
import { printable } from '../common/text.js';
import type { Origin } from './raw-config.js';
import type { Settings } from './settings.js';

export const MAX_FAULTS_SHOWN = 100;

export interface Fault {
  origin: Origin;
  /** The key, level by level. Empty when the fault is not about one key. */
  path: string[];
  /** What is wrong, and the fix. */
  problem: string;
}

export class ConfigError extends UserError {
  constructor(
    message: string,
    code: 'bad_usage' | 'bad_config',
    /** Where the faults are, for those who may not read the config. */
    readonly summary: string,
    /** The settings with the default for each key at fault. Null when the file could not be parsed. */
    readonly validSettings: Settings | null,
  ) {
    super(code, message);
  }
}

/** A slip of the keyboard can make a URL or a `password:x` into a key or a value, so only plain words are repeated. */
export function isSafeToQuote(text: string): boolean {
  return /^[^:@=]{1,64}$/.test(text);
}

function describe({ origin, path, problem }: Fault): string {
  if (origin.kind === 'flag') return `${origin.flag}: ${problem}`;
  if (origin.kind === 'environment') return `environment variable ${origin.variable}: ${problem}`;
  const place = origin.line === undefined ? origin.file : `${origin.file}:${origin.line}`;
  // YAML finds keys inside a password such as {a: b}.
  const keyLevel = path[0] === 'cameras' ? 2 : 1;
  const levels = path[keyLevel] === 'password' ? path.slice(0, keyLevel + 1) : path;
  const key = levels.map((name) => (isSafeToQuote(name) ? name : '<key>')).join('.');
  return key === '' ? `${place}: ${problem}` : `${place}: ${key}: ${problem}`;
}

function lineOf({ origin }: Fault): number {
  return origin.kind === 'file' ? (origin.line ?? 0) : Number.MAX_SAFE_INTEGER;
}

function summarise(faults: Fault[]): string {
  const origin = faults[0]?.origin;
  const place = origin?.kind === 'file' && origin.line !== undefined ? ` at line ${origin.line}` : '';
  return `the config has ${faults.length === 1 ? 'a fault' : `${faults.length} faults${place && ', the first'}`}${place}`;
}

/** One error with a line for each fault, in the order of the file. Bad flags are reported alone, as bad usage. */
export function errorFor(faults: Fault[], validSettings: Settings | null = null): ConfigError {
  const flagFaults = faults.filter(({ origin }) => origin.kind === 'flag');
  const reported = flagFaults.length > 0 ? flagFaults : faults.toSorted((a, b) => lineOf(a) - lineOf(b));
  const lines = [...new Set(reported.map((fault) => printable(describe(fault))))];
  if (lines.length > MAX_FAULTS_SHOWN) lines.splice(MAX_FAULTS_SHOWN, lines.length, 'and more faults after these');
  const code = flagFaults.length > 0 ? 'bad_usage' : 'bad_config';
  return new ConfigError(lines.join('\n'), code, summarise(reported), validSettings);
}

import { UserError } from '../common/errors.js';

// How a request chooses among cameras or lines. A refusal never quotes what was asked for, which may be anything.

export function notOneOf(field: string, names: Iterable<string>, otherwise = ''): UserError {
  return new UserError('bad_request', `set "${field}" to one of ${[...new Set(names)].join(', ')}${otherwise}`);
}

/** It may be left out where there is only one. */
export function chooseOne(field: string, asked: unknown, names: string[]): string {
  const chosen = names.find((name) => name === asked || (asked === undefined && names.length === 1));
  if (chosen === undefined) throw notOneOf(field, names);
  return chosen;
}

/** Only one that is left out means all. A null or a misspelt name must not, as some commands cannot be undone. */
export function chooseOneOrAll(field: string, asked: unknown, names: string[], forAll = 'for all'): string[] {
  if (asked === undefined) return names;
  if (typeof asked === 'string' && names.includes(asked)) return [asked];
  throw notOneOf(field, names, `, or leave it out ${forAll}`);
}

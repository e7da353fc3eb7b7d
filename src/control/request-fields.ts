import { UserError } from '../common/errors.js';

// Checks of a request's fields. An error never quotes the request, which may hold anything.

export function invalidField(field: string, wanted: string): UserError {
  return new UserError('bad_request', `"${field}" is missing or invalid`, `set "${field}" to ${wanted}`);
}

export function notOneOf(field: string, names: Iterable<string>, otherwise = ''): UserError {
  return invalidField(field, `one of ${[...new Set(names)].join(', ')}${otherwise}`);
}

export function requireBoolean(field: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw invalidField(field, 'true or false, without quotes');
  return value;
}

/** The field may be left out when there is only one name. */
export function chooseOne(field: string, value: unknown, names: string[]): string {
  const chosen = names.find((name) => name === value || (value === undefined && names.length === 1));
  if (chosen === undefined) throw notOneOf(field, names);
  return chosen;
}

/** Only a missing field means all. A null or a misspelt name must not, as some commands cannot be undone. */
export function chooseOneOrAll(field: string, value: unknown, names: string[], forAll = 'for all'): string[] {
  if (value === undefined) return names;
  if (typeof value === 'string' && names.includes(value)) return [value];
  throw notOneOf(field, names, `, or leave it out ${forAll}`);
}

import type { Format } from './formats.js';

/**
 * What a reload has to restart for a key that has changed. `daemon` and `clocks` are the two services, which it leaves
 * to the user.
 */
export type Restarts = 'nothing' | 'camera' | 'vision' | 'connection' | 'daemon' | 'clocks';

/** A `url` may also be a pipeline. A `username` may be a token. Of a `file` the contents are secret, of a `command` the arguments. */
export type Secret = 'password' | 'url' | 'username' | 'file' | 'command';

export interface Key<T = unknown> {
  kind: 'key';
  format: Format<T>;
  /** Null makes the key optional, and undefined makes it required. */
  default: T | null | undefined;
  doc: string;
  /** Errors never repeat the value, and what is secret in it is masked everywhere else. */
  secret?: Secret;
  /** What other programs call it, for "did you mean". */
  mistakenFor?: string[];
  /** By default, what its section says. */
  restarts?: Restarts;
}

export interface Section {
  kind: 'section';
  fields: Record<string, Field>;
  restarts?: Restarts;
}

/** Sections under names that the user chooses, such as cameras. */
export interface NamedSections {
  kind: 'named';
  each: Section;
  limit: number;
}

export type Field = Key | Section | NamedSections;

/** Lets the compiler hold a section to the interface that it fills. */
type FieldsOf<T> = { [K in keyof T]: [T[K]] extends [object] ? Key<T[K]> | Section | NamedSections : Key<T[K]> };

export function key<T>(
  format: Format<T>,
  fallback: NoInfer<T> | null | undefined,
  doc: string,
  extras: Pick<Key, 'secret' | 'mistakenFor' | 'restarts'> = {},
): Key<T> {
  return { kind: 'key', format, default: fallback, doc, ...extras };
}

export function section<T>(fields: FieldsOf<T>): Section {
  return { kind: 'section', fields: fields as Record<string, Field> };
}

/** Says what a reload restarts for the keys of a section, but for those that say so themselves. */
export function restarting(restarts: Restarts, inner: Section): Section {
  return { ...inner, restarts };
}

/** A key of which nothing is said is reported as needing a restart, and so is never passed over in silence. */
export function restartsOf(field: Field, inherited: Restarts = 'daemon'): Restarts {
  return (field.kind !== 'named' && field.restarts) || inherited;
}

export function named(each: Section, limit: number): NamedSections {
  return { kind: 'named', each, limit };
}

/** Every field under a section, with its path. A name that the user chooses appears as `<name>`. */
export function allFields(
  outer: Section,
  parent: string[] = [],
  inherited?: Restarts,
): { path: string[]; field: Field; restarts: Restarts }[] {
  const ofOuter = restartsOf(outer, inherited);
  return Object.entries(outer.fields).flatMap(([name, field]) => {
    const path = [...parent, name];
    const own = { path, field, restarts: restartsOf(field, ofOuter) };
    if (field.kind === 'key') return [own];
    if (field.kind === 'section') return [own, ...allFields(field, path, ofOuter)];
    return [own, ...allFields(field.each, [...path, '<name>'], ofOuter)];
  });
}

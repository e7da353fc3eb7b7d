import type { Format } from './formats.js';

/** What must restart for a changed key to take effect. A reload leaves the services, `daemon` and `clocks`, to the user. */
export type Restarts = 'nothing' | 'camera' | 'vision' | 'connection' | 'daemon' | 'clocks';

/**
 * Which part of a value is secret. A `url` may also be a pipeline, and a `username` may be a token. For a `file` it is
 * the contents, and for a `command` the arguments.
 */
type Secret = 'password' | 'url' | 'username' | 'file' | 'command';

interface KeyOptions {
  /** Errors never quote the value, and its secret parts are masked everywhere else. */
  secret?: Secret;
  /** What other programs call this key, for "did you mean". */
  mistakenFor?: string[];
  /** Inherited from the section by default. */
  restarts?: Restarts;
}

export interface Key<T = unknown> extends KeyOptions {
  kind: 'key';
  format: Format<T>;
  /** Null makes the key optional, and undefined makes it required. */
  default: T | undefined;
  doc: string;
}

export interface Section<Fields = Record<string, Field>> {
  kind: 'section';
  fields: Fields;
  restarts?: Restarts;
}

/** Sections under names that the user chooses, such as cameras. */
export interface NamedSections<Each = Section> {
  kind: 'named';
  each: Each;
  limit: number;
}

export type Field = Key | Section | NamedSections;

/** The type of a field's value once the config is loaded. */
export type ValueOf<F> =
  F extends Key<infer T>
    ? T
    : F extends Section<infer Fields>
      ? { [Name in keyof Fields]: ValueOf<Fields[Name]> }
      : F extends NamedSections<infer Each>
        ? Record<string, ValueOf<Each>>
        : never;

export function key<T>(format: Format<T>, fallback: null, doc: string, options?: KeyOptions): Key<T | null>;
export function key<T>(format: Format<T>, fallback: NoInfer<T> | undefined, doc: string, options?: KeyOptions): Key<T>;
export function key(format: Format<unknown>, fallback: unknown, doc: string, options?: KeyOptions): Key {
  return { kind: 'key', format, default: fallback, doc, ...options };
}

export function section<Fields extends Record<string, Field>>(fields: Fields): Section<Fields> {
  return { kind: 'section', fields };
}

/** Sets `restarts` for each key of a section that does not set its own. */
export function restarting<Inner extends Section>(restarts: Restarts, inner: Inner): Inner {
  return { ...inner, restarts };
}

export function named<Each extends Section>(each: Each, limit: number): NamedSections<Each> {
  return { kind: 'named', each, limit };
}

/** The default is `daemon`, so that a reload never silently ignores a new key. */
function restartsOf(field: Field, inherited: Restarts = 'daemon'): Restarts {
  return (field.kind !== 'named' && field.restarts) || inherited;
}

interface FieldEntry {
  path: string[];
  field: Field;
  restarts: Restarts;
}

/** Every field under a section. A name that the user chooses appears as `<name>`. */
export function allFields(outer: Section, parent: string[] = [], inherited?: Restarts): FieldEntry[] {
  const ofOuter = restartsOf(outer, inherited);
  return Object.entries(outer.fields).flatMap(([name, field]) => {
    const path = [...parent, name];
    const own = { path, field, restarts: restartsOf(field, ofOuter) };
    if (field.kind === 'key') return [own];
    if (field.kind === 'section') return [own, ...allFields(field, path, ofOuter)];
    return [own, ...allFields(field.each, [...path, '<name>'], ofOuter)];
  });
}

/** Every field of loaded settings, with its value. A section comes before its contents. */
export function allValues(
  field: Field,
  value: unknown,
  path: string[] = [],
  inherited?: Restarts,
): (FieldEntry & { value: unknown })[] {
  const own = { path, field, value, restarts: restartsOf(field, inherited) };
  if (field.kind === 'key') return [own];
  const inner = Object.entries(value as object).flatMap(([name, innerValue]) => {
    const innerField = field.kind === 'named' ? field.each : field.fields[name];
    return innerField ? allValues(innerField, innerValue, [...path, name], own.restarts) : [];
  });
  return [own, ...inner];
}

/** The section of `settings` that holds the key at `path`. */
export function parentOf(settings: object, path: string[]): Record<string, unknown> {
  type Values = Record<string, unknown>;
  return path.slice(0, -1).reduce((values, name) => values[name] as Values, settings as Values);
}

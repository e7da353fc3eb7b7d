import type { Format } from './formats.js';

export interface Key<T = unknown> {
  kind: 'key';
  format: Format<T>;
  /** Null makes the key optional, and undefined makes it required. */
  default: T | null | undefined;
  doc: string;
  /** The value is a password, or a URL that may hold one. Errors never repeat it. */
  secret?: 'password' | 'url';
  /** What other programs call it, for "did you mean". */
  mistakenFor?: string[];
}

export interface Section {
  kind: 'section';
  fields: Record<string, Field>;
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
  extras: Pick<Key, 'secret' | 'mistakenFor'> = {},
): Key<T> {
  return { kind: 'key', format, default: fallback, doc, ...extras };
}

export function section<T>(fields: FieldsOf<T>): Section {
  return { kind: 'section', fields: fields as Record<string, Field> };
}

export function named(each: Section, limit: number): NamedSections {
  return { kind: 'named', each, limit };
}

/** Every field under a section, with its path. A name that the user chooses appears as `<name>`. */
export function allFields({ fields }: Section, parent: string[] = []): { path: string[]; field: Field }[] {
  return Object.entries(fields).flatMap(([name, field]) => {
    const path = [...parent, name];
    if (field.kind === 'key') return [{ path, field }];
    const inner = field.kind === 'section' ? allFields(field, path) : allFields(field.each, [...path, '<name>']);
    return [{ path, field }, ...inner];
  });
}

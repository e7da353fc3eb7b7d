/** Where a value was written. */
export type Origin =
  | { kind: 'file'; file: string; line?: number }
  | { kind: 'environment'; variable: string }
  | { kind: 'flag'; flag: string };

/** Scalars stay text until a key's format reads them, so that `007` can be a password and `off` a word. */
export type RawValue = string | null | RawValue[] | Map<string, RawConfig>;

/** A value as the user gave it, not yet checked. */
export interface RawConfig {
  value: RawValue;
  origin: Origin;
  /** A YAML comment right after the value with no space after its #, which may be the rest of a password. */
  gluedComment?: string;
}

/** A tree that sets one key. */
export function rawAt(path: string[], value: RawValue, origin: Origin): RawConfig {
  return path.reduceRight<RawConfig>((inner, name) => ({ value: new Map([[name, inner]]), origin }), { value, origin });
}

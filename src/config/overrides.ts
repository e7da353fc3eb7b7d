import { type RawConfig, rawAt } from './raw-config.js';
import type { Settings } from './settings.js';

type FlagValue = string | number | boolean | string[] | undefined;
type Unchecked<T> = {
  [K in keyof T]?: T[K] extends string | number | boolean | unknown[] | null ? FlagValue : Unchecked<T[K]>;
};

/** Values from command-line flags, shaped like the config file and not yet checked. */
export type SettingsOverrides = Unchecked<Settings>;

function flagFor(path: string[]): string {
  if (path.join('.') === 'model.path') return '--model';
  if (path.join('.') === 'log.level') return '--log-level';
  if (path.join('.') === 'mqtt.url') return 'URL';
  const key = path.at(-1) ?? '';
  return key === 'source' ? 'SOURCE' : `--${key.replaceAll('_', '-')}`;
}

function givenUnder(path: string[], value: unknown): RawConfig[] {
  if (value === undefined || value === null) return [];
  if (typeof value === 'object' && !Array.isArray(value)) {
    return Object.entries(value).flatMap(([name, inner]) => givenUnder([...path, name], inner));
  }
  const text = Array.isArray(value) ? value.map(String) : String(value);
  return [rawAt(path, text, { kind: 'flag', flag: flagFor(path) })];
}

/** One tree for each flag. */
export function rawFromFlags(overrides: SettingsOverrides): RawConfig[] {
  return givenUnder([], overrides);
}

import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { ErrorCode } from '../common/errors.js';
import type { BrokerAccess } from './broker-access.js';
import { type Field, type Restarts, restartsOf } from './fields.js';
import { SCHEMA } from './schema.js';
import type { Settings } from './settings.js';

/** A larger file, such as a model or a video, is judged by its size and date. */
export const MAX_COMPARED_BYTES = 1024 * 1024;

export interface Change {
  /** A key, or a named section such as a camera. */
  path: string[];
  restarts: Restarts;
  kind: 'added' | 'changed' | 'removed';
}

/** Each key's value at one moment, with the contents of the file that it names. */
export type SettingsState = Map<string, Omit<Change, 'kind'> & { stamp: string }>;

type Values = Record<string, unknown>;

function stampOfFile(file: string): string | null {
  try {
    const stats = statSync(file);
    if (!stats.isFile()) return null;
    if (stats.size > MAX_COMPARED_BYTES) return [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
    return createHash('sha256').update(readFileSync(file)).digest('hex');
  } catch {
    // Whoever uses the file says what is wrong with it.
    return null;
  }
}

export function settingsStateOf(settings: Settings, schema: Field = SCHEMA): SettingsState {
  const snapshot: SettingsState = new Map();
  const note = (path: string[], restarts: Restarts, stamp: string): void =>
    void snapshot.set(path.join('/'), { path, restarts, stamp });
  const visit = (field: Field, value: unknown, path: string[], inherited?: Restarts): void => {
    const restarts = restartsOf(field, inherited);
    if (field.kind === 'key') {
      const mayBeFile = field.secret !== 'password' && typeof value === 'string' && isAbsolute(value);
      note(path, restarts, JSON.stringify([value, mayBeFile && stampOfFile(value)]));
    } else if (field.kind === 'section') {
      for (const [name, inner] of Object.entries(field.fields))
        visit(inner, (value as Values)[name], [...path, name], restarts);
    } else {
      for (const [name, inner] of Object.entries(value as Values)) {
        note([...path, name], restartsOf(field.each, restarts), '');
        visit(field.each, inner, [...path, name], restarts);
      }
    }
  };
  visit(schema, settings, []);
  return snapshot;
}

/** A section that came or went is one change, whatever it holds. */
function onlyIn(one: SettingsState, other: SettingsState, kind: Change['kind']): Change[] {
  const changes: Change[] = [];
  for (const [id, { path, restarts }] of one) {
    const isInsideLast = changes.at(-1)?.path.every((name, level) => name === path[level]);
    if (!other.has(id) && !isInsideLast) changes.push({ path, restarts, kind });
  }
  return changes;
}

export function changesBetween(before: SettingsState, after: SettingsState): Change[] {
  const changed = [...after]
    .filter(([id, { stamp }]) => (before.get(id)?.stamp ?? stamp) !== stamp)
    .map(([, { path, restarts }]): Change => ({ path, restarts, kind: 'changed' }));
  return [...changed, ...onlyIn(after, before, 'added'), ...onlyIn(before, after, 'removed')];
}

/** Puts the value that `from` has at this path into `to`. */
export function copyValue(from: Settings, to: Settings, path: string[]): void {
  const parentIn = (settings: object): Values =>
    path.slice(0, -1).reduce((values, name) => values[name] as Values, settings as Values);
  const name = path.at(-1) ?? '';
  parentIn(to)[name] = parentIn(from)[name];
}

export interface Reconfiguration {
  settings: Settings;
  changes: Change[];
  access: BrokerAccess;
}

/** After a failure, all is as it was before. */
export type ReloadOutcome = { ok: true; changes: Change[] } | { ok: false; faults: string[]; code: ErrorCode };

export interface OutcomeLine {
  level: 'info' | 'warn';
  text: string;
}

const CONSEQUENCES: Record<Restarts, string> = {
  nothing: '',
  camera: '; the camera is reopened',
  vision: '; the model was loaded anew',
  connection: '; connecting to the broker anew',
  daemon: ', but keeps its old value until a restart: sudo systemctl restart steadyframe',
  clocks: ', but the lock follows only after: sudo systemctl restart steadyframe-clocks',
};

/** Names keys, and never their values. */
export function describeChanges(changes: Change[]): OutcomeLine[] {
  if (changes.length === 0) return [{ level: 'info', text: 'nothing has changed' }];
  return changes.map(({ path, kind, restarts }) => ({
    level: restarts === 'daemon' || restarts === 'clocks' ? 'warn' : 'info',
    text: `${path.join('.')} was ${kind}${path.length === 2 && kind !== 'changed' ? '' : CONSEQUENCES[restarts]}`,
  }));
}

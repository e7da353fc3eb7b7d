import { type RawConfig, rawAt } from './raw-config.js';
import { SCHEMA } from './schema.js';

const PREFIX = 'STEADYFRAME_';

/** One tree for each variable that sets a key. An empty variable sets nothing, as unset ones expand to that. */
export function rawFromEnvironment(env: NodeJS.ProcessEnv): RawConfig[] {
  return Object.entries(env).flatMap(([variable, value]) => {
    if (!variable.startsWith(PREFIX) || !value) return [];
    const name = variable.slice(PREFIX.length).toLowerCase();
    if (!name.includes('__') && !Object.hasOwn(SCHEMA.fields, name)) return [];
    return [rawAt(name.split('__'), value, { kind: 'environment', variable })];
  });
}

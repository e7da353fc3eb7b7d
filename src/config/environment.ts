import { type Given, givenAt } from './given.js';
import { SCHEMA } from './schema.js';

const PREFIX = 'STEADYFRAME_';

/** One tree for each variable that sets a key. An empty variable sets nothing, as unset ones expand to that. */
export function givenByEnvironment(env: NodeJS.ProcessEnv): Given[] {
  return Object.entries(env).flatMap(([variable, value]) => {
    if (!variable.startsWith(PREFIX) || !value) return [];
    const name = variable.slice(PREFIX.length).toLowerCase();
    if (!name.includes('__') && !Object.hasOwn(SCHEMA.fields, name)) return [];
    return [givenAt(name.split('__'), value, { kind: 'environment', variable })];
  });
}

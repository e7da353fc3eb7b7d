import { readFileSync, statSync } from 'node:fs';
import { maskAddress, possibleSecretsIn, secretsOfAddress } from '../common/log/address-secrets.js';
import { MASK } from '../common/log/secret-spans.js';
import type { Field, Secret } from './fields.js';
import { SCHEMA } from './schema.js';
import type { Settings } from './settings.js';

const MAX_SECRET_FILE_BYTES = 64 * 1024;

type Values = Record<string, unknown>;

/** A copy of `value`, in which `replace` gives the value of each key that is set and that the schema marks as secret. */
function mapSecrets(field: Field, value: unknown, replace: (kind: Secret, value: unknown) => unknown): unknown {
  if (field.kind === 'key') return field.secret && value !== null ? replace(field.secret, value) : value;
  const entries = Object.entries(value as Values).map(([name, inner]) => {
    const innerField = field.kind === 'named' ? field.each : field.fields[name];
    return [name, innerField ? mapSecrets(innerField, inner, replace) : inner];
  });
  return Object.fromEntries(entries);
}

function linesOf(file: string): string[] {
  try {
    // Reading a pipe would take the password away from whoever needs it.
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_SECRET_FILE_BYTES) return [];
    return readFileSync(file, 'utf8')
      .split(/[\r\n]+/)
      .map((line) => line.trim());
  } catch {
    // Whoever uses the file says what is wrong with it.
    return [];
  }
}

/** What to mask in messages: every secret in the settings, and in the files that they name. */
export function secretsOf(settings: Settings): string[] {
  const publicNames = ['steadyframe', settings.device_id, settings.mqtt.topic_prefix, ...Object.keys(settings.cameras)];
  const secrets: string[][] = [];
  mapSecrets(SCHEMA, settings, (kind, value) => {
    if (kind === 'password') secrets.push([value as string]);
    if (kind === 'file') secrets.push(linesOf(value as string));
    if (kind === 'url') secrets.push(secretsOfAddress(value as string, publicNames));
    if (kind === 'username') secrets.push(possibleSecretsIn(value as string, publicNames));
    if (kind === 'command')
      secrets.push(...(value as string[]).slice(1).map((word) => possibleSecretsIn(word, publicNames)));
  });
  return [...new Set(secrets.flat())].filter((secret) => secret !== '');
}

/** A copy of the settings that is safe to show. */
export function maskSettings(settings: Settings): Settings {
  return mapSecrets(SCHEMA, settings, (kind, value) => {
    if (kind === 'file') return value;
    if (kind === 'url') return maskAddress(value as string);
    if (kind === 'command') return (value as string[]).map((word, index) => (index === 0 ? word : MASK));
    return MASK;
  }) as Settings;
}

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../../dist/common/errors.js';
import { loadSettings } from '../../dist/config/load.js';

/** The UserError that `action` throws. Anything else, or none, fails the test. */
export function refusalOf(action) {
  try {
    action();
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
  throw new Error('expected a refusal');
}

/** Loads config texts through a real file, in a folder that goes away with the test. */
export function configFiles(t) {
  const folder = mkdtempSync(join(tmpdir(), 'steadyframe-config-'));
  t.teardown(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'config.yaml');
  const load = (content, options = {}) => {
    writeFileSync(file, content);
    return loadSettings({ file, env: {}, needsCameras: false, ...options });
  };
  const faults = (content, options) => refusalOf(() => load(content, options)).message.replaceAll(`${folder}/`, '');
  return { folder, file, load, faults };
}

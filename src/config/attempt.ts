import { UserError } from '../common/errors.js';
import { defaultSettings, type LoadOptions, loadSettings } from './load.js';
import type { Settings } from './settings.js';

export interface AttemptedSettings {
  settings: Settings;
  /** With a fault, `settings` are the defaults, under the environment if that is sound. */
  fault: UserError | null;
}

/** For the commands that must work when the config does not. Bad flags still throw. */
export function attemptSettings(options: LoadOptions): AttemptedSettings {
  const { env } = options;
  try {
    return { settings: loadSettings(options), fault: null };
  } catch (fault) {
    if (!(fault instanceof UserError) || fault.code !== 'bad_config') throw fault;
    try {
      return { settings: defaultSettings({ env }), fault };
    } catch {
      const others = Object.entries(env).filter(([name]) => !name.startsWith('STEADYFRAME_'));
      return { settings: defaultSettings({ env: Object.fromEntries(others) }), fault };
    }
  }
}

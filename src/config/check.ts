import { readAccess } from './broker-access.js';
import { readToken } from './http-token.js';
import { loadSettings } from './load.js';
import type { Settings } from './settings.js';

/** Also reads the password, TLS and token files, which are part of the config. */
export function checkConfig(file: string | undefined, env: NodeJS.ProcessEnv): Settings {
  const settings = loadSettings({ file, env, needsCameras: true });
  readAccess(settings.mqtt);
  readToken(settings.http);
  return settings;
}

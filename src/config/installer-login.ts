import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { MqttSettings } from './settings.js';

/** A folder beside the config, in which the installer keeps the `port` and `password` of the broker that it set up. */
const LOGIN_FOLDER = 'broker';
export const LOGIN_USERNAME = 'steadyframe';

const LOCAL_URL = /^mqtt:\/\/(?:[^:@/]*@)?(?:localhost|127\.0\.0\.1|\[::1\])(?::(\d+))?\/?$/i;

export function installerPasswordFile(configFile: string): string {
  return join(dirname(resolve(configFile)), LOGIN_FOLDER, 'password');
}

/**
 * The login for the installer's broker, if the config names that broker and has no password. It is kept outside the
 * config, so that it survives a replaced config and the password is never sent to another broker.
 */
export function installerLogin(mqtt: MqttSettings, configFile: string): Partial<MqttSettings> {
  const [isLocal, port = '1883'] = LOCAL_URL.exec(mqtt.url) ?? [];
  if (!isLocal || (mqtt.password ?? mqtt.password_file) !== null) return {};
  const password_file = installerPasswordFile(configFile);
  try {
    if (readFileSync(join(dirname(password_file), 'port'), 'utf8').trim() !== port) return {};
  } catch {
    // The installer has set up no broker, or this user may not log in to it.
    return {};
  }
  // `localhost` can also mean ::1, where the broker does not listen, so any local user could.
  return { url: `mqtt://127.0.0.1:${port}`, username: LOGIN_USERNAME, password_file };
}

import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { codeOf, UserError } from '../common/errors.js';
import { splitCredentials } from '../common/url-credentials.js';
import type { MqttSettings } from './settings.js';

const TLS_URL = /^(mqtts|wss):/i;

/** The broker's URL and our credentials, with the contents of every file that they name. */
export interface BrokerAccess {
  /** Holds no credentials, so it may be logged. */
  url: string;
  secure: boolean;
  username?: string;
  password?: string;
  /** The URL's password before decoding, to try second: `a%41` may mean `aA` or itself. */
  rawPassword?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

/** `password_file` wins over `password`, and both keys over what the URL holds. */
export function readAccess(settings: MqttSettings): BrokerAccess {
  const { url, ...inUrl } = splitCredentials(settings.url);
  const username = settings.username ?? inUrl.username ?? undefined;
  const fromKeys = readPassword(settings) ?? settings.password;
  const password = fromKeys ?? inUrl.password ?? undefined;
  const rawPassword = fromKeys === null ? inUrl.rawPassword : undefined;
  if (password !== undefined && username === undefined) {
    throw badConfig('mqtt has a password but no user name', 'set mqtt.username');
  }
  const secure = TLS_URL.test(url);
  return { url, secure, username, password, rawPassword, ...readTlsFiles(settings, secure) };
}

function readPassword(settings: MqttSettings): string | undefined {
  const password = readSetting(settings, 'password_file')?.replace(/^\uFEFF|[\r\n]+$/g, '');
  if (password === '')
    throw badConfig(`mqtt.password_file: ${settings.password_file} is empty`, 'put the password in it');
  return password;
}

function readTlsFiles(settings: MqttSettings, secure: boolean): Pick<BrokerAccess, 'ca' | 'cert' | 'key'> {
  const ca = readSetting(settings, 'ca_file');
  const cert = readSetting(settings, 'cert_file');
  const key = readSetting(settings, 'key_file');
  if (!secure && (ca ?? cert ?? key) !== undefined) {
    throw badConfig('mqtt has TLS files, but mqtt.url would connect unencrypted', 'start it with mqtts://');
  }
  if ((cert === undefined) !== (key === undefined)) {
    throw badConfig('mqtt.cert_file and mqtt.key_file go together', 'set both or neither');
  }
  // Node.js accepts any text as a CA, and the broker's certificate would then be blamed.
  if (ca !== undefined && !isCertificate(ca)) {
    throw badConfig(`mqtt.ca_file: ${settings.ca_file} holds no certificate`, "give the CA's certificate in PEM form");
  }
  if (cert !== undefined && !isCertificate(cert)) {
    throw badConfig(`mqtt.cert_file: ${settings.cert_file} holds no certificate`, 'give one in PEM form');
  }
  if (key !== undefined) {
    try {
      // An empty key would pass unnoticed.
      createSecureContext({ cert, key: key || ' ' });
    } catch (error) {
      throw badConfig(
        `mqtt.key_file: ${settings.key_file} does not work with ${settings.cert_file} (${codeOf(error)})`,
        "give that certificate's own key, in PEM form and with no passphrase",
      );
    }
  }
  return { ca, cert, key };
}

function isCertificate(pem: string): boolean {
  try {
    new X509Certificate(pem);
    return true;
  } catch {
    return false;
  }
}

function readSetting(settings: MqttSettings, key: `${string}_file` & keyof MqttSettings): string | undefined {
  const file = settings[key];
  if (file === null) return undefined;
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw badConfig(
      `mqtt.${key}: cannot read ${file} (${codeOf(error)})`,
      "check the path, and that steadyframe's user may read it",
    );
  }
}

function badConfig(cause: string, fix: string): UserError {
  return new UserError('bad_config', cause, fix);
}

import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../common/errors.js';
import { readAccess } from '../../config/broker-access.js';
import { LOGIN_USERNAME } from '../../config/installer-login.js';
import type { MqttSettings } from '../../config/settings.js';

/** The last levels of the topics that need no login, besides `events`. Snapshots, commands and replies need one. */
const PUBLIC_TOPICS = ['status', 'health', 'detections', 'counts', 'home_assistant'];
/**
 * The maximum number of topic levels before the last. Every depth is listed, so that `mqtt.topic_prefix` can change.
 */
const MAX_LEVELS = 12;

interface BrokerFiles {
  /** The paths of the installed files, which need not exist. Their entries are kept. */
  acl: string;
  passwords: string;
  loginPassword: string;
}

function linesOf(file: string): string[] {
  return existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
}

/** Mosquitto 1.6 has no `deny`, so the list names what is allowed. */
function publicRules(): string[] {
  const depths = Array.from({ length: MAX_LEVELS - 1 }, (_, index) => '+/'.repeat(index + 2));
  return [
    "# Written by steadyframe's installer. Without a login, a client reads results but no snapshots, and publishes nothing.",
    ...PUBLIC_TOPICS.flatMap((topic) => depths.map((levels) => `topic read ${levels}${topic}`)),
    '# After a restart, only patterns apply to a subscriber that is still disconnected. Mosquitto warns that these have no %c.',
    ...depths.map((levels) => `pattern read ${levels}events`),
  ];
}

/** The hash format that every Mosquitto since 1.6 reads. `mosquitto_passwd` may not be installed yet. */
function passwordEntry([username, password]: [string, string]): string {
  const salt = randomBytes(12);
  const hash = createHash('sha512').update(password).update(salt).digest('base64');
  return `${username}:$6$${salt.toString('base64')}$${hash}`;
}

/** Drafts Mosquitto's `acl` and `passwd`, and the clients' files under `login/`. */
export function draftBrokerFiles(folder: string, port: string, installed: BrokerFiles, mqtt: MqttSettings): void {
  const logins = new Map([[LOGIN_USERNAME, linesOf(installed.loginPassword)[0] || randomBytes(24).toString('hex')]]);
  const own = readAccess(mqtt);
  if (own.username && own.password) {
    if (/[:\p{Cc}]/u.test(own.username)) {
      throw new UserError(
        'failed',
        'mqtt.username: Mosquitto takes no colon or control character in a name',
        'choose another',
      );
    }
    logins.set(own.username, own.password);
  }
  const acl = existsSync(installed.acl) ? linesOf(installed.acl) : publicRules();
  for (const username of logins.keys()) {
    if (!acl.includes(`user ${username}`)) acl.push('', `user ${username}`, 'topic readwrite #', 'topic read $SYS/#');
  }
  const others = linesOf(installed.passwords).filter((entry) => !logins.has(entry.split(':')[0] ?? ''));
  const password = logins.get(LOGIN_USERNAME);
  // Mosquitto's clients read these from $XDG_CONFIG_HOME, which keeps the password out of the process list.
  const options = ['-h 127.0.0.1', `-p ${port}`, `-u ${LOGIN_USERNAME}`, `-P ${password}`];
  const files = {
    acl,
    passwd: [...[...logins].map(passwordEntry), ...others],
    'login/password': [password],
    'login/port': [port],
    'login/mosquitto_sub': options,
    'login/mosquitto_pub': options,
    'login/mosquitto_rr': options,
  };
  mkdirSync(join(folder, 'login'), { recursive: true });
  for (const [name, lines] of Object.entries(files)) writeFileSync(join(folder, name), `${lines.join('\n')}\n`);
}

import { readAccess } from '../../config/broker-access.js';
import type { Settings } from '../../config/settings.js';

const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '[::1]'];

function shellQuote(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

interface Subscription {
  /** The broker's port, if a plain Mosquitto on this machine can serve as the broker. */
  localPort: string | null;
  topics: string;
  /** A mosquitto_sub command for the user to try. It contains no password. */
  command: string;
}

export function subscriptionFor({ mqtt, device_id }: Settings): Subscription {
  const { url, secure, username, password } = readAccess(mqtt);
  const { protocol, hostname, port: typedPort } = new URL(url);
  const isWebSocket = protocol.startsWith('ws');
  // mosquitto_sub speaks no WebSocket, so it is pointed at the same broker's usual port.
  const port = (!isWebSocket && typedPort) || (secure ? '8883' : '1883');
  const topics = `${mqtt.topic_prefix}/${device_id}`;
  const options = {
    '-h': hostname.replace(/^\[|\]$/g, ''),
    '-p': port,
    '-u': username,
    '-P': password && 'PASSWORD',
    '--cafile': mqtt.ca_file,
    '--capath': secure && !mqtt.ca_file && '/etc/ssl/certs',
    '--cert': mqtt.cert_file,
    '--key': mqtt.key_file,
    '-t': `${topics}/#`,
  };
  const words = Object.entries(options).flatMap(([flag, value]) => (value ? [flag, shellQuote(value)] : []));
  return {
    localPort: protocol === 'mqtt:' && LOOPBACK_HOSTS.includes(hostname.toLowerCase()) ? port : null,
    topics,
    command: `mosquitto_sub -v ${words.join(' ')}`,
  };
}

import type { Fault } from './faults.js';
import type { Origin } from './given.js';
import { listensOnLoopback } from './key-formats.js';
import type { Settings } from './settings.js';

/** Keys that are valid alone but not together. Each problem is reported at the key that it is listed under. */
function conflictsByKey({ mqtt, http }: Settings): [key: string, problem: string | false][] {
  const needsTls = !/^(?:mqtts|wss):/.test(mqtt.url) && 'is for TLS; start mqtt.url with mqtts:// or wss://';
  const isExposed = http.listen !== 'off' && !listensOnLoopback(http.listen);
  return [
    ['mqtt.ca_file', needsTls],
    ['mqtt.cert_file', needsTls],
    ['mqtt.cert_file', mqtt.key_file === null && 'needs its private key; set mqtt.key_file too'],
    ['mqtt.key_file', mqtt.cert_file === null && 'needs its certificate; set mqtt.cert_file too'],
    ['http.listen', isExposed && http.token_file === null && 'is open to the network; set http.token_file too'],
  ];
}

export function findConflicts(settings: Settings, originOf: (path: string[]) => Origin | undefined): Fault[] {
  return conflictsByKey(settings).flatMap(([key, problem]) => {
    const path = key.split('.');
    const origin = originOf(path);
    return origin && problem ? [{ origin, path, problem }] : [];
  });
}

import { splitCredentials } from '../common/url-credentials.js';
import type { Fault } from './faults.js';
import { isLoopback, splitListenAddress } from './key-formats.js';
import type { Origin } from './raw-config.js';
import type { AreaFilter, Settings } from './settings.js';

/** Keys that are valid alone but not together. Each problem is reported at the key that it is listed under. */
function conflictsByKey({ mqtt, http }: Settings): [key: string, problem: string | false][] {
  const needsTls = !/^(?:mqtts|wss):/.test(mqtt.url) && 'is for TLS; start mqtt.url with mqtts:// or wss://';
  const isExposed = http.listen !== 'off' && !isLoopback(splitListenAddress(http.listen).host);
  return [
    ['mqtt.ca_file', needsTls],
    ['mqtt.cert_file', needsTls],
    ['mqtt.cert_file', mqtt.key_file === null && 'needs its private key; set mqtt.key_file too'],
    ['mqtt.key_file', mqtt.cert_file === null && 'needs its certificate; set mqtt.cert_file too'],
    ['http.listen', isExposed && http.token_file === null && 'is open to the network; set http.token_file too'],
  ];
}

function emptyAreaRanges({ cameras }: Settings): [path: string[], problem: string | false][] {
  const filters = Object.entries(cameras).flatMap(([name, camera]): [string[], AreaFilter][] => [
    [['cameras', name], camera],
    ...(['zones', 'lines'] as const).flatMap((kind) =>
      Object.entries(camera[kind]).map(([inner, filter]): [string[], AreaFilter] => [
        ['cameras', name, kind, inner],
        filter,
      ]),
    ),
  ]);
  return filters.map(([path, { min_area_pct, max_area_pct }]) => [
    [...path, 'min_area_pct'],
    min_area_pct > max_area_pct && 'is above max_area_pct, so no box could pass; lower it, or raise max_area_pct',
  ]);
}

function cameraLoginConflicts({ cameras }: Settings): [path: string[], problem: string | false][] {
  return Object.entries(cameras).flatMap(([name, camera]) => {
    const [, scheme = ''] = /^(rtsps?|https?):/i.exec(camera.source) ?? [];
    const needsNetwork = !scheme && 'is for rtsp:// and http:// sources; remove it';
    const hasUser = (camera.username ?? (scheme ? splitCredentials(camera.source).username : null)) !== null;
    const needsUser = needsNetwork || (!hasUser && 'needs a user name; set username too');
    return Object.entries({
      username: needsNetwork,
      password: needsUser,
      password_file: needsUser,
      ca_file: !/s$/i.test(scheme) && 'is for TLS; start the source with rtsps:// or https://',
    }).map(([key, problem]): [string[], string | false] => [['cameras', name, key], problem]);
  });
}

export function findConflicts(settings: Settings, originOf: (path: string[]) => Origin | undefined): Fault[] {
  const byPath = conflictsByKey(settings).map(([key, problem]) => [key.split('.'), problem] as const);
  return [...byPath, ...emptyAreaRanges(settings), ...cameraLoginConflicts(settings)].flatMap(([path, problem]) => {
    const origin = originOf(path);
    return origin && problem ? [{ origin, path, problem }] : [];
  });
}

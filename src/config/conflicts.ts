import { splitCredentials } from '../common/url-credentials.js';
import type { Fault } from './faults.js';
import { isLoopback, splitListenAddress } from './key-formats.js';
import type { Origin } from './raw-config.js';
import type { AreaFilter, Settings } from './settings.js';

/** Finds keys that are valid alone but not together. A conflict is reported only at a key that the user has set. */
export function findConflicts(settings: Settings, originOf: (path: string[]) => Origin | undefined): Fault[] {
  const { mqtt, http, cameras } = settings;
  const faults: Fault[] = [];
  const report = (section: string[], keys: string[], cause: string, fix: string): void => {
    for (const path of keys.map((key) => [...section, key])) {
      const origin = originOf(path);
      if (origin) faults.push({ origin, path, cause, fix });
    }
  };
  const checkArea = (section: string[], { min_area_pct, max_area_pct }: AreaFilter): void => {
    if (min_area_pct <= max_area_pct) return;
    report(section, ['min_area_pct'], 'is above max_area_pct, so no box could pass', 'lower it, or raise max_area_pct');
  };

  if (!/^(?:mqtts|wss):/.test(mqtt.url)) {
    report(['mqtt'], ['ca_file', 'cert_file'], 'is for TLS', 'start mqtt.url with mqtts:// or wss://');
  }
  if (mqtt.key_file === null) report(['mqtt'], ['cert_file'], 'needs its private key', 'set mqtt.key_file too');
  if (mqtt.cert_file === null) report(['mqtt'], ['key_file'], 'needs its certificate', 'set mqtt.cert_file too');
  if (http.listen !== 'off' && !isLoopback(splitListenAddress(http.listen).host) && http.token_file === null) {
    report(['http'], ['listen'], 'is open to the network', 'set http.token_file too');
  }

  for (const [name, camera] of Object.entries(cameras)) {
    const section = ['cameras', name];
    checkArea(section, camera);
    for (const kind of ['zones', 'lines'] as const) {
      for (const [shape, filter] of Object.entries(camera[kind])) checkArea([...section, kind, shape], filter);
    }
    const [, scheme = ''] = /^(rtsps?|https?):/i.exec(camera.source) ?? [];
    if (!scheme) {
      report(section, ['username', 'password', 'password_file'], 'is for rtsp:// and http:// sources', 'remove it');
    } else if ((camera.username ?? splitCredentials(camera.source).username) === null) {
      report(section, ['password', 'password_file'], 'needs a user name', 'set username too');
    }
    if (!/s$/i.test(scheme)) report(section, ['ca_file'], 'is for TLS', 'start the source with rtsps:// or https://');
  }
  return faults;
}

import type { Settings } from '../../config/settings.js';

/** Defaults that have changed since release 0.1.0, which wrote them into the config of each install. */
const FORMER_DEFAULTS: { key: string; value: unknown; of(settings: Settings): unknown; effect: string }[] = [
  {
    key: 'mqtt.protocol',
    value: '3.1.1',
    of: ({ mqtt }) => mqtt.protocol,
    effect: 'events that the broker forbids are lost, and a command needs {} as its payload',
  },
  {
    key: 'model.max_detections',
    value: 100,
    of: ({ model }) => model.max_detections,
    effect: 'a larger crowd is counted short',
  },
];

/** Returns an upgrade step for each former default that the settings still have. */
export function formerDefaults(settings: Settings, defaults: Settings): string[] {
  return FORMER_DEFAULTS.filter(({ value, of }) => of(settings) === value && of(defaults) !== value).map(
    ({ key, value, effect }) => `${key} is ${value}, which is no longer the default: ${effect}`,
  );
}

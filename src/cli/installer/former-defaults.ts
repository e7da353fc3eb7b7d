import type { Settings } from '../../config/settings.js';

/** Defaults that have changed, and that release 0.1.0 spelled out in the config of each install. */
const FORMER_DEFAULTS: { key: string; value: unknown; of(settings: Settings): unknown; harm: string }[] = [
  {
    key: 'mqtt.protocol',
    value: '3.1.1',
    of: ({ mqtt }) => mqtt.protocol,
    harm: 'events that the broker forbids are lost, and a command needs {} as its payload',
  },
  {
    key: 'model.max_detections',
    value: 100,
    of: ({ model }) => model.max_detections,
    harm: 'a larger crowd is counted short',
  },
];

/** An upgrade step for each that the settings still have. */
export function formerDefaults(settings: Settings, defaults: Settings): string[] {
  return FORMER_DEFAULTS.filter(({ value, of }) => of(settings) === value && of(defaults) !== value).map(
    ({ key, value, harm }) => `${key} is ${value}, which is no longer the default: ${harm}`,
  );
}

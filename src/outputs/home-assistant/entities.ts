import { CAMERA_STATES } from '../../common/types/cameras.js';
import type { CameraSettings, Settings } from '../../config/settings.js';
import { attributesTemplate, literal, onIf, type Place, placeOf, stateTemplate } from './templates.js';

/** With more classes than this, their counts are attributes only. */
export const MAX_LABEL_SENSORS = 8;
const DIAGNOSTIC = { entity_category: 'diagnostic' };

type Classes = Settings['model']['classes'];

export interface Entity {
  platform: 'sensor' | 'binary_sensor' | 'image' | 'button' | 'switch';
  /** Unique in the device, and the same for as long as the config has these names. */
  key: string[];
  name: string;
  /** Its own keys of the discovery payload. */
  config: Record<string, unknown>;
  /** The status topic of a camera without whose stream it is unavailable. */
  needsStream?: string;
}

/** A camera, a zone or a line's direction. */
interface Subject {
  key: string[];
  name: string;
}

function part({ key, name }: Subject, keys: string[], words: string): Subject {
  return { key: [...key, ...keys], name: `${name} ${words}`.trim() };
}

/** A total with each label's share as an attribute, and a sensor for each of a few named classes. */
function counters(
  subject: Subject,
  place: Place,
  classes: Classes,
  config: { state_topic: string } & Entity['config'],
): Entity[] {
  const labels = classes === 'all' ? [] : [...new Set(classes)];
  const total = {
    value_template: stateTemplate(place, (counts) => `${counts}.values() | sum`),
    json_attributes_topic: config.state_topic,
    json_attributes_template: attributesTemplate(place, (counts) => `{'by_label': ${counts}}`),
  };
  const ofLabel = (label: string): Entity => ({
    platform: 'sensor',
    ...part(subject, ['label', label], label),
    config: { ...config, value_template: stateTemplate(place, (counts) => `${counts}.get(${literal(label)}, 0)`) },
  });
  return [
    { platform: 'sensor', ...part(subject, ['count'], 'count'), config: { ...config, ...total } },
    ...(labels.length > 1 && labels.length <= MAX_LABEL_SENSORS ? labels.map(ofLabel) : []),
  ];
}

function button(subject: Subject, topic: string, request: object, config: Entity['config']): Entity {
  const command = { command_topic: topic, payload_press: JSON.stringify(request) };
  return { platform: 'button', ...subject, config: { ...command, ...config } };
}

function entitiesOfCamera(root: string, camera: string, settings: CameraSettings, kept: Classes): Entity[] {
  const whole = { key: ['camera', camera], name: camera };
  const [state_topic, status] = [`${root}/cameras/${camera}/counts`, `${root}/cameras/${camera}/status`];
  const narrowed = (classes: Classes): Classes => (classes === 'all' ? kept : classes);
  const whileStreaming = (entity: Entity): Entity => ({ ...entity, needsStream: status });

  const occupancy = (subject: Subject, place: Place, classes: Classes): Entity[] => {
    const value_template = stateTemplate(place, (counts) => onIf(`${counts}.values() | sum > 0`));
    const config = { state_topic, value_template, device_class: 'occupancy' };
    return [
      { platform: 'binary_sensor', ...part(subject, ['occupancy'], 'occupancy'), config } as const,
      ...counters(subject, place, classes, { state_topic, state_class: 'measurement', icon: 'mdi:counter' }),
    ].map(whileStreaming);
  };
  const totals = (line: string, classes: Classes): Entity[] => {
    const subject = part(whole, ['line', line], line);
    const reset = part(subject, ['reset'], 'reset');
    return [
      ...['in', 'out'].flatMap((direction) =>
        counters(part(subject, [direction], direction), placeOf('lines', line, direction), classes, {
          state_topic,
          state_class: 'total_increasing',
          icon: direction === 'in' ? 'mdi:location-enter' : 'mdi:location-exit',
        }),
      ),
      button(
        reset,
        `${root}/commands/reset_counts`,
        { camera, line },
        { entity_category: 'config', icon: 'mdi:restore' },
      ),
    ];
  };
  const order = (command: string, words: string, fields: object, icon: string): Entity =>
    whileStreaming(
      button(part(whole, ['command', command], words), `${root}/commands/${command}`, { camera, ...fields }, { icon }),
    );

  return [
    {
      platform: 'sensor',
      ...part(whole, ['status'], 'status'),
      config: {
        state_topic: status,
        value_template: '{{ value or None }}',
        device_class: 'enum',
        options: CAMERA_STATES,
        icon: 'mdi:cctv',
        ...DIAGNOSTIC,
      },
    },
    {
      platform: 'image',
      ...part(whole, ['snapshot'], 'snapshot'),
      config: { image_topic: `${root}/cameras/${camera}/snapshot`, content_type: 'image/jpeg' },
    },
    order('snapshot', 'take snapshot', { annotated: true }, 'mdi:camera'),
    ...(settings.mode === 'trigger' ? [order('trigger', 'trigger', {}, 'mdi:play')] : []),
    ...occupancy(whole, placeOf('objects'), kept),
    ...Object.entries(settings.zones).flatMap(([zone, { classes }]) =>
      occupancy(part(whole, ['zone', zone], zone), placeOf('zones', zone), narrowed(classes)),
    ),
    ...Object.entries(settings.lines).flatMap(([line, { classes }]) => totals(line, narrowed(classes))),
  ];
}

function entitiesOfDevice(root: string): Entity[] {
  const state_topic = `${root}/health`;
  const measured = { state_topic, state_class: 'measurement', suggested_display_precision: 1, ...DIAGNOSTIC };
  const latency = (percentile: string): Entity => ({
    platform: 'sensor',
    key: ['latency', percentile],
    name: `Latency ${percentile}`,
    config: {
      ...measured,
      value_template: stateTemplate(placeOf('latency_ms', percentile)),
      device_class: 'duration',
      unit_of_measurement: 'ms',
    },
  });
  return [
    {
      platform: 'binary_sensor',
      key: ['problem'],
      name: 'Problem',
      config: {
        state_topic,
        value_template: stateTemplate(placeOf('state'), (state) =>
          onIf(`${state} == 'failing' or value_json.findings`),
        ),
        // Evidence is left out: its figures change with each message, and Home Assistant records every change.
        json_attributes_topic: state_topic,
        json_attributes_template: attributesTemplate(placeOf('findings'), (findings) => {
          const each = (field: string): string => `${findings} | map(attribute='${field}') | unique | list`;
          return `{'causes': ${each('cause')}, 'remedies': ${each('remedy')}}`;
        }),
        device_class: 'problem',
        ...DIAGNOSTIC,
      },
    },
    latency('p50'),
    latency('p99'),
    {
      platform: 'sensor',
      key: ['temperature'],
      name: 'Temperature',
      config: {
        ...measured,
        value_template: stateTemplate(
          placeOf('board', 'temps_c'),
          (temps) => `${temps}.values() | max | default(None)`,
        ),
        device_class: 'temperature',
        unit_of_measurement: '°C',
      },
    },
    {
      platform: 'switch',
      key: ['pause'],
      name: 'Pause',
      config: {
        state_topic,
        value_template: stateTemplate(placeOf('paused'), onIf),
        state_on: 'ON',
        state_off: 'OFF',
        command_topic: `${root}/commands/set_paused`,
        payload_on: JSON.stringify({ paused: true }),
        payload_off: JSON.stringify({ paused: false }),
        icon: 'mdi:pause',
      },
    },
  ];
}

/** The device's own come first. `root` is what its topics start with. */
export function* entitiesOf(root: string, { cameras, model, mqtt }: Settings): Generator<Entity> {
  const works = ({ config }: Entity): boolean => mqtt.commands || config.command_topic === undefined;
  yield* entitiesOfDevice(root).filter(works);
  for (const [camera, settings] of Object.entries(cameras)) {
    yield* entitiesOfCamera(root, camera, settings, model.classes).filter(works);
  }
}

import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const RENDERER = fileURLToPath(new URL('render.py', import.meta.url));
const DISCOVERY_TOPIC = /^homeassistant\/(\w+)\/[\w-]+\/[\w-]+\/config$/;

/** Debian's Jinja is for Debian's Python, which need not be the first on the PATH. */
export function render(pairs) {
  return JSON.parse(execFileSync('/usr/bin/python3', [RENDERER], { input: JSON.stringify(pairs) }));
}

/** The discovery payloads among `{ topic: text }`, by their entity's name. */
export function configsIn(topics) {
  const found = Object.entries(topics).filter(([topic, text]) => text !== '' && DISCOVERY_TOPIC.test(topic));
  return Object.fromEntries(found.map(([, text]) => JSON.parse(text)).map((config) => [config.name, config]));
}

/** What each entity would show, given the last text of each topic: a stand-in for Home Assistant, around the real Jinja. */
export function dashboardOf(topics) {
  const pairs = [];
  const later = (topic, template = '{{ value }}') => {
    const index = topic in topics ? pairs.push([template, topics[topic]]) - 1 : -1;
    return (texts) => texts[index];
  };
  const entities = Object.values(configsIn(topics)).map((config) => ({
    name: config.name,
    state: later(config.state_topic, config.value_template),
    attributes: later(config.json_attributes_topic, config.json_attributes_template),
    availability: config.availability.map(({ topic, value_template }) => later(topic, value_template)),
  }));
  const texts = render(pairs);
  const stateOf = ({ state, availability }) => {
    if (!availability.every((one) => one(texts) === 'online')) return 'unavailable';
    return (state(texts) ?? 'None') === 'None' ? 'unknown' : state(texts);
  };
  return {
    states: Object.fromEntries(entities.map((entity) => [entity.name, stateOf(entity)])),
    attributes: Object.fromEntries(
      entities.map(({ name, attributes }) => [name, JSON.parse(attributes(texts) ?? '{}')]),
    ),
  };
}

import { isAlias, isMap, isScalar, parseDocument } from 'yaml';
import { EXIT_BAD_CONFIG, UserError } from '../../errors.js';

export interface Edit {
  key: string[];
  /** What to replace: the key's value, or its own name. */
  part?: 'value' | 'key';
  text: string;
}

/** Replaces single words of a config and leaves every other byte, so comments stay and JSON stays JSON. */
export function editConfig(config: string, edits: Edit[]): string {
  const document = parseDocument(config, { schema: 'failsafe' });
  const resolved = (node: unknown): unknown => (isAlias(node) ? node.resolve(document) : node);
  const spans = new Map<number, { end: number; text: string }>();
  for (const { key, part = 'value', text } of edits) {
    const found = key.reduce<unknown>((map, name, depth) => {
      const pair = isMap(map) ? map.items.find((item) => String(item.key) === name) : undefined;
      return resolved(pair?.[depth === key.length - 1 ? part : 'value']);
    }, document.contents);
    if (!isScalar(found) || !found.range)
      throw new UserError(`${key.join('.')} cannot be rewritten; write the key out in full`, EXIT_BAD_CONFIG);
    const [start, end] = found.range;
    // A block scalar's range takes in its last line break.
    spans.set(start, { end: start + config.slice(start, end).trimEnd().length, text });
  }
  return [...spans]
    .sort(([first], [second]) => second - first)
    .reduce(
      (edited, [start, { end, text }]) => edited.slice(0, start) + JSON.stringify(text) + edited.slice(end),
      config,
    );
}

import { type Document, isAlias, isMap, isScalar, isSeq, parseDocument } from 'yaml';

export interface Edit {
  /** The path to the value: section names and list indexes. */
  key: string[];
  /** What to replace: the key's value, or its own name. */
  part?: 'value' | 'key';
  text: string;
}

/** Follows aliases and merges, as the config's reader does. */
function findNode(document: Document, start: unknown, key: string[], part: 'value' | 'key'): unknown {
  const node = isAlias(start) ? start.resolve(document) : start;
  const [name, ...rest] = key;
  if (name === undefined) return node;
  if (isSeq(node)) return findNode(document, node.items[Number(name)], rest, part);
  if (!isMap(node)) return undefined;
  const pair = node.items.find((item) => String(item.key) === name);
  if (pair) return findNode(document, rest.length === 0 ? pair[part] : pair.value, rest, part);
  const merged = node.get('<<', true);
  return (isSeq(merged) ? merged.items : [merged]).map((map) => findNode(document, map, key, part)).find(Boolean);
}

/** Replaces single scalars in a valid config and leaves every other byte, so comments stay and JSON stays JSON. */
export function editConfig(config: string, edits: Edit[]): string {
  const document = parseDocument(config, { schema: 'failsafe' });
  const spans = new Map<number, { end: number; text: string }>();
  for (const { key, part = 'value', text } of edits) {
    const found = findNode(document, document.contents, key, part);
    if (!isScalar(found) || !found.range) throw new Error(`${key.join('.')} is not in the config`);
    const [start, end] = found.range;
    // A block scalar's range takes in its last line break.
    spans.set(start, { end: start + config.slice(start, end).trimEnd().length, text });
  }
  let edited = config;
  for (const [start, { end, text }] of [...spans].sort(([first], [second]) => second - first))
    edited = edited.slice(0, start) + JSON.stringify(text) + edited.slice(end);
  return edited;
}

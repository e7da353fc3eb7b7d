// Brings a reloaded config into a drawing. A drawn shape's `was` is its name in the config, if it is there.

const FIELDS = ['name', 'points'];

const isSame = (one, other, field) => JSON.stringify(one[field]) === JSON.stringify(other[field]);
const versionOf = (shape, field) => `${field} ${JSON.stringify(shape[field])}`;
const hasHad = (shape, entry, field) => shape.versions?.has(versionOf(entry, field));

export function fromConfig({ kind, name, points }) {
  return { kind, name, points: structuredClone(points), was: name };
}

/** Remembers what the YAML has said of a shape, so that a paste can be told from an edit by hand. */
export function noteVersion(shape) {
  shape.versions ??= new Set();
  for (const field of FIELDS) shape.versions.add(versionOf(shape, field));
}

/** Gives each shape its entry in the config, by the surest sign first. */
function pair(shapes, configured, isChanged) {
  const signs = [
    (shape, entry) => isSame(shape, entry, 'name') && isSame(shape, entry, 'points'),
    (shape, entry) => isChanged(entry) && hasHad(shape, entry, 'points'),
    (shape, entry) => isChanged(entry) && shape.name === entry.name,
    (shape, entry) => shape.was === entry.name,
  ];
  const unpaired = new Set(configured);
  const entries = new Map();
  for (const sign of signs) {
    for (const shape of shapes.filter((one) => !entries.has(one))) {
      const entry = [...unpaired].find((one) => one.kind === shape.kind && sign(shape, one));
      if (unpaired.delete(entry)) entries.set(shape, entry);
    }
  }
  return { entries, unpaired };
}

/** `base` is the config's shapes before the reload. Where the drawing and a hand both changed a field, the hand wins. */
export function mergeReload(shapes, base, configured) {
  const before = (kind, name) => base.find((entry) => entry.kind === kind && entry.name === name) ?? {};
  const isChanged = (entry) => !isSame(entry, before(entry.kind, entry.name), 'points');
  const { entries, unpaired } = pair(shapes, configured, isChanged);
  const merged = [];
  for (const shape of shapes) {
    const [old, entry] = [before(shape.kind, shape.was), entries.get(shape)];
    // It was removed by hand, and the drawing has no change to it that would be lost.
    if (!entry && FIELDS.every((field) => isSame(shape, old, field))) continue;
    for (const field of entry ? FIELDS : []) {
      const isUnedited = isSame(shape, old, field);
      const isByHand = !isSame(entry, old, field) && !hasHad(shape, entry, field);
      if (isUnedited || isByHand) shape[field] = structuredClone(entry[field]);
    }
    merged.push(Object.assign(shape, { was: entry?.name }));
  }
  // One that has not changed is missing from the drawing because it was removed there.
  return [...merged, ...[...unpaired].filter(isChanged).map(fromConfig)];
}

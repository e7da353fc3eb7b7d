import fc from 'fast-check';

const AWKWARD_WORDS = [
  ...['\n', '\r', '\0', ' ', '\t', '\u00a0', '\u202e', '\u001b[2J', '"', "'", '\\', ',', ':', ': ', '- ', '? ', '#'],
  ...['[', ']', '{', '}', '[]', '{}', '&a ', '*a', '<<: ', '!!binary ', '---\n', '@', '%', '/'],
  ...['__proto__', 'constructor', 'toString', 'null', 'NaN', 'Infinity', '1e999', '-1', '0', '0.5', '9'.repeat(400)],
];

/** The maximum length of a repeated piece. Quadratic work shows at this size. */
const MAX_RUN_BYTES = 60_000;

const word = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom(...AWKWARD_WORDS).map((text) => Buffer.from(text)) },
  fc.uint8Array({ maxLength: 4 }),
);

const edit = fc.record({
  kind: fc.constantFrom('insert', 'replace', 'overwrite', 'remove', 'copy', 'repeat', 'flood', 'cut'),
  at: fc.noBias(fc.nat(2 ** 20)),
  length: fc.integer({ min: 1, max: 40 }),
  word,
});

function applied(bytes, { kind, at, length, word }) {
  const start = at % (bytes.length + 1);
  const piece = bytes.subarray(start, start + length);
  const run = (unit) => (unit.length > 0 ? Buffer.alloc(MAX_RUN_BYTES - (MAX_RUN_BYTES % unit.length), unit) : unit);
  const splice = (removed, added) => Buffer.concat([bytes.subarray(0, start), added, bytes.subarray(start + removed)]);
  return {
    insert: () => splice(0, word),
    replace: () => splice(length % 4, word),
    overwrite: () => splice(word.length, word),
    remove: () => splice(length, Buffer.alloc(0)),
    copy: () => splice(0, piece),
    repeat: () => splice(0, run(piece)),
    flood: () => splice(0, run(word)),
    cut: () => bytes.subarray(0, start),
  }[kind]();
}

/** One of the samples, as bytes, after a few edits. */
export function mutated(samples) {
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 4 }))
    .map(([sample, edits]) => edits.reduce(applied, Buffer.from(sample)));
}

/** Mostly one of the samples as it is, so that the other parts of an input get past it. */
export function sometimesMutated(...samples) {
  return fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...samples) },
    mutated(samples).map(String),
    fc.constantFrom(...AWKWARD_WORDS),
  );
}

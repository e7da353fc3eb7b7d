import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { EngineCache } from '../../dist/engines/cache.js';
import { readOnnxFacts } from '../../dist/engines/onnx-facts.js';
import { findMismatch } from '../../dist/engines/validation.js';
import { parseEngineHeader } from '../../dist/models/engine-file.js';
import { ONNX_MODEL } from '../../dist/models/onnx-format.js';
import { decodeTensor, encodeTensor } from '../../dist/models/tensor-values.js';
import { colourMeter, saveModel } from '../models/small-models.js';
import { scratchFolder } from '../support/cli.js';

const SEEDED = { seed: 6, numRuns: 200 };

t.test('every FP16 value survives the trip through a number', async (t) => {
  const tensor = { type: 'float16', shape: [2 ** 16] };
  const values = decodeTensor(tensor, new Uint8Array(Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits).buffer));
  t.strictSame(
    [1, 0x3c00, 0xc000, 0x7bff, 0x7c00].map((bits) => values[bits]),
    [2 ** -24, 1, -2, 65504, Infinity],
  );
  const again = decodeTensor(
    tensor,
    encodeTensor(tensor, (index) => values[index]),
  );
  t.equal(values.filter((value, index) => value !== again[index] && !Object.is(value, again[index])).length, 0);
});

t.test('the head of an engine', async (t) => {
  const head = (json, rest = `${'ftrt'.padEnd(24, '\0')}\x0a\x03\0\0`) =>
    Buffer.concat([Buffer.from(Uint32Array.of(Buffer.byteLength(json)).buffer), Buffer.from(json + rest)]);
  const json = '{"task": "detect", "imgsz": [384, 640], "names": {"0": "a b"}, "args": {"nms": true, "x": null}}';
  const { offset, version, metadata } = parseEngineHeader(head(json));
  t.strictSame([offset, version], [4 + json.length, '10.3.0']);
  t.strictSame(Object.fromEntries(metadata), {
    task: 'detect',
    imgsz: '[384, 640]',
    names: "{0: 'a b'}",
    args: "{'nms': True, 'x': None}",
  });
  t.throws(() => parseEngineHeader(head(`{"a":${'['.repeat(50)}${']'.repeat(50)}}`)), /nested/);
  fc.assert(
    fc.property(
      fc.uint8Array(),
      (rest) => parseEngineHeader(Buffer.from([...Buffer.from('ftrt'), ...rest])).offset === 0,
    ),
    SEEDED,
  );
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.string({ unit: 'grapheme' })), (fields) => {
      const read = parseEngineHeader(head(JSON.stringify(fields))).metadata;
      return Object.entries(fields).every(([key, value]) => read.get(key) === value);
    }),
    SEEDED,
  );
});

t.test('validation of an engine against its ONNX file', async (t) => {
  const output = (shape, values) => ({ name: 'out', type: 'float32', shape, values: Float64Array.from(values) });
  const plain = (shape, values) => ({ outputs: [output(shape, values)], boxes: null });
  const rows = fc.array(fc.array(fc.integer({ min: 1, max: 640 }), { minLength: 6, maxLength: 6 }), { minLength: 1 });
  fc.assert(
    fc.property(rows, (given) => {
      const compare = (values) =>
        findMismatch(plain([1, given.length, 6], given.flat()), plain([1, given.length, 6], values), false);
      const rounded = given
        .toReversed()
        .flat()
        .map((value) => value * 1.001);
      return (
        compare(rounded) === null &&
        /off by 50%/.test(compare(rounded.map((value) => value / 2.002))) &&
        /not finite/.test(compare(rounded.with(0, Number.NaN)))
      );
    }),
    SEEDED,
  );
  t.match(
    findMismatch(plain([1, 3], [1, 0, 0]), plain([1, 3], [0, 0, 1]), false),
    /off by/,
    "a classifier's order matters",
  );
  t.match(findMismatch(plain([1, 3], [1, 0, 0]), plain([1, 2], [1, 0]), false), /outputs .*\[1,2\] instead of/);

  const person = { class: 0, score: 0.8, box: [10, 10, 110, 210] };
  const withBoxes = (...boxes) => ({ outputs: [output([1, 1, 2], [1, 2])], boxes });
  const compare = (change, quantised = false) =>
    findMismatch(withBoxes(person), withBoxes({ ...person, ...change }), quantised);
  t.equal(compare({ score: 0.78, box: [11, 9, 111, 212] }), null);
  for (const change of [{ class: 1 }, { score: 0.6 }, { box: [50, 10, 150, 210] }])
    t.match(compare(change), /misses 1 of the 1/);
  t.equal(compare({ score: 0.6 }, true), null, 'INT8 is allowed more');
  t.match(findMismatch(withBoxes(), withBoxes(person), false), /1 of its 1 boxes are not found/);
  t.match(
    findMismatch(withBoxes(), { outputs: [output([1, 1, 2], [0, 0])], boxes: [] }, false),
    /off by 100%/,
    'with no boxes, values decide',
  );
  t.match(findMismatch(null, plain([1], [Infinity]), false), /not finite/);
});

t.test("weights beside the file are part of the model's hash", async (t) => {
  const model = ONNX_MODEL.decode(colourMeter());
  model.graph.initializer[0].externalData = [{ key: 'location', value: 'weights.data' }];
  const file = saveModel(t, ONNX_MODEL.encode(model).finish());
  const hashWith = async (weights) => {
    writeFileSync(join(file, '../weights.data'), weights);
    return (await readOnnxFacts(file, 'auto')).sha256;
  };
  t.not(await hashWith('one'), await hashWith('two'));
});

t.test('the cache evicts the least recently used entries, and ignores records that it cannot read', async (t) => {
  const stateDir = scratchFolder(t);
  const cache = new EngineCache({ stateDir, owner: null }, { bytes: 35_000, entries: 32 });
  const gpu = { name: 'Orin', capability: '8.7', multiprocessors: 8, libraryVersion: '10.3.0' };
  const options = (name) => ({ modelSha256: name, gpu, precision: 'fp16', shapes: '' });
  const recordFile = (name) => cache.enginePath(options(name)).replace(/engine$/, 'json');
  const names = async () => (await cache.records()).map(({ name }) => name);
  const lock = await cache.tryLock();
  t.equal(await cache.tryLock(), null);
  const built = join(await cache.openWorkFolder(), 'engine');
  writeFileSync(built, Buffer.alloc(10_000));
  for (const [age, name] of ['a', 'b', 'c', 'd', 'e'].entries()) {
    await cache.saveEngine(built, { name, buildOptions: options(name) });
    for (const file of [recordFile(name), cache.enginePath(options(name))]) utimesSync(file, age, age);
  }
  await cache.markUsed(options('b'));
  await cache.trim(options('a'));
  t.strictSame(await names(), ['b', 'e', 'a']);
  t.notOk(existsSync(cache.enginePath(options('c'))));

  writeFileSync(recordFile('b'), readFileSync(recordFile('b'), 'utf8').replace('"format": 1', '"format": 2'));
  writeFileSync(recordFile('e'), '{"format": 1');
  t.strictSame(await names(), ['a']);
  await new EngineCache({ stateDir, owner: null }, { bytes: 1e9, entries: 1 }).trim(options('a'));
  t.equal(readdirSync(cache.folder).filter((name) => /engine|json/.test(name)).length, 2);
  await lock.close();
});

t.test('a record that the first release wrote is read, and written back with the same fields', async (t) => {
  const gpu = { name: 'Orin', capability: '8.7', multiprocessors: 8, libraryVersion: '10.3.0' };
  const buildOptions = { modelSha256: 'abc', gpu, precision: 'fp16', shapes: '' };
  const engine = {
    sha256: 'def',
    bytes: 3,
    precision: 'fp32',
    builtAt: '2026-01-02T03:04:05.000Z',
    buildS: 61,
    notes: ['a note'],
  };
  const failure = { cause: 'a cause', remedy: 'a fix', lasting: true };
  const stored = { format: 1, name: 'meter', recipe: buildOptions, engine, failure, unfinished: 1 };
  const cache = new EngineCache({ stateDir: scratchFolder(t), owner: null });
  const file = join(cache.folder, 'c1dc5564f2ad07df.json');
  mkdirSync(cache.folder);
  writeFileSync(file, JSON.stringify(stored));

  const record = await cache.read(buildOptions);
  t.strictSame(record, {
    name: 'meter',
    buildOptions,
    engine,
    failure: { cause: 'a cause', fix: 'a fix', permanent: true },
    unfinished: 1,
  });
  await cache.openWorkFolder();
  writeFileSync(file, '');
  await cache.save(record);
  t.strictSame(JSON.parse(readFileSync(file, 'utf8')), stored);
});

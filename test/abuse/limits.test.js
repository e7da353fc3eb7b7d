import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { ONNX_MODEL } from '../../dist/models/onnx-format.js';
import { colourMeter } from '../models/small-models.js';
import { scratchFolder } from '../support/cli.js';
import { runCapped } from './capped.js';
import { engineWith } from './targets.js';

const CPU_CAP_S = 10;
const RESIDENT_CAP_MB = 256;
const KIB = 1024;
const MIB = 1024 * KIB;

/** GStreamer's list of plug-ins is there, and takes seconds to make. */
const CACHE = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');

const folder = scratchFolder(t);
let files = 0;

function saved(name, contents, size) {
  const file = join(folder, `${files++}-${name}`);
  writeFileSync(file, contents);
  if (size) truncateSync(file, size);
  return file;
}

const filled = (piece, length) => piece.repeat(Math.floor(length / piece.length) - 100);
const each = (count, piece) => Array.from({ length: count }, (_, index) => piece(index)).join(', ');
const named = (count, value) => `{ ${each(count, (index) => `n${index}: ${value}`)} }`;

const config = (text) => ['config', 'check', '--config', saved('config.yaml', text)];
const camera = (keys) => config(`cameras: { a: { source: test://, ${keys} } }`);
const model = (...file) => ['model', 'inspect', saved('model.onnx', ...file)];
const labels = (...file) => {
  const settings = { model: { path: 'test-scene', labels: saved('labels.yaml', ...file) } };
  return ['model', 'inspect', '--config', saved('config.json', JSON.stringify(settings))];
};

/** It names a plug-in of TensorRT's, so it is only parsed and never run. */
function declaring(input, output) {
  const tensor = (name, shape) => ({
    name,
    type: { tensorType: { elemType: 1, shape: { dim: shape.map((dimValue) => ({ dimValue })) } } },
  });
  const graph = {
    node: [{ opType: 'Any_TRT' }],
    input: [tensor('images', input)],
    output: [tensor('output0', output)],
  };
  return ONNX_MODEL.encode({ graph }).finish();
}

/** A graph of 8 MiB, which is this piece of protobuf over and over. */
const graphOf = (...piece) =>
  Buffer.concat([Buffer.from([0x3a, 0x80, 0x80, 0x80, 4]), Buffer.alloc(8 * MIB, Buffer.from(piece))]);

/** A real JPEG whose header claims 60,000 pixels a side. */
function hugeImage() {
  const jpeg = readFileSync(packagePath('assets/check-photo.jpg'));
  const sidesAt = jpeg.indexOf('ffc0001108', 'hex') + 5;
  return saved('vast.jpg', jpeg.fill('ea60', sidesAt, sidesAt + 4, 'hex'));
}

const ALIASED_LIST = `&z { points: [[0, 0], [1, 1]], classes: '${filled('a,', 4096)}a' }`;
const ALIASED_CAMERA = `&c { source: test://, lines: { z: ${ALIASED_LIST}, ${each(31, (index) => `z${index}: *z`)} } }`;

const REFUSALS = {
  'an endless config': [['config', 'check', '--config', '/dev/zero'], 'the limit of 128 KiB'],
  'a config of brackets': [config(filled('[', 128 * KIB)), 'the limit of 16 levels'],
  'a config of values': [config(`[${filled('a,', 128 * KIB)}]`), 'the limit of 50000 values'],
  'a config of syntax errors': [config(`[${filled(',', 128 * KIB)}]`), 'config.yaml:1'],
  'aliases of aliases': [
    config(`{ k: &k0 [1], ${each(30, (i) => `k${i}: &k${i + 1} [*k${i}, *k${i}, *k${i}]`)} }`),
    'the limit of 50000 values',
  ],
  'aliases of a long text': [
    config(`cameras: { c: ${ALIASED_CAMERA}, ${each(63, (index) => `c${index}: *c`)} }`),
    'the limit of 50000 values',
  ],
  'a long value': [config(`mqtt: { url: '${filled('a@', 128 * KIB)}' }`), 'the limit of 4096 characters'],
  'a long name': [config(`cameras: { ? ${filled('a', 128 * KIB)} : { source: test:// } }`), 'limit is 64 characters'],
  'too many cameras': [config(`cameras: ${named(4000, '{ source: test:// }')}`), 'the limit of 64 cameras'],
  'too many zones': [camera(`zones: ${named(8000, '{}')}`), 'the limit of 32 zones'],
  'a vast frame': [camera('width: 1e9'), 'from 1 to 8192'],
  'a huge image': [['detect', '--model', 'test-scene', hugeImage()], /60000x60000.*8192/],
  'too many points': [camera(`zones: { z: { points: [${each(5000, () => '[0, 1]')}] } }`), 'the limit of 256 points'],
  'a vast model file': [model('', 2 ** 31), 'larger than 2 GiB'],
  'a vast model input': [model(declaring([1, 3, 2 ** 20, 2 ** 20], [1, 84, 21])), 'at most 4096 pixels a side'],
  'too many classes': [model(declaring([1, 3, 32, 32], [1, 2 ** 40, 21])), 'at most 2000 classes'],
  'a tensor of countless axes': [model(declaring([1, 3, 32, 32], Array(100_000).fill(1))), 'more than 32 axes'],
  'a graph of empty nodes': [model(graphOf(0x0a, 0)), 'the limit of 500000 fields'],
  'countless entries of metadata': [model(colourMeter({ metadata: { ...Array(50_000).fill('a') } })), 'more than 1024'],
  'class names of brackets': [model(colourMeter({ metadata: { names: filled('[', MIB) } })), 'cannot be read'],
  'a vast label file': [labels('', 2 ** 31), 'at most 1 MiB'],
  'a label file of brackets': [labels(filled('[', MIB)), 'the limit of 16 levels'],
  'a label file of values': [labels(`[${filled('a,', MIB)}]`), 'the limit of 50000 tokens'],
  'a long label': [labels(`[a, b, ${filled('\u0301\u0323', MIB / 2)}]`), 'the limit of 256 characters'],
  'a log of one endless line': [['tegrastats', saved('log', '', 64 * MIB)], 'no tegrastats output'],
};

async function isRefused(t, args, reason) {
  const env = { HOME: folder, XDG_CACHE_HOME: CACHE, STEADYFRAME_CONFIG: '/dev/null' };
  const { status, stderr, peakMb } = await runCapped(t, args, { cpuCapS: CPU_CAP_S, env });
  t.ok([1, 78].includes(status), `it ends with ${status}`);
  t.match(stderr.slice(0, 500), reason);
  t.ok(peakMb < RESIDENT_CAP_MB, `it holds ${peakMb} MB at most`);
}

for (const [name, [args, reason]] of Object.entries(REFUSALS)) {
  t.test(name, (t) => isRefused(t, [packagePath('bin/steadyframe.js'), ...args], reason));
}

// Without TensorRT, no command gets as far as an engine's prefix.
const READ_ENGINE = `import('${packagePath('dist/models/engine-file.js')}').then((m) => m.readEngineFile(process.argv[1]))`;
for (const [name, value] of [
  ['brackets', `${filled('[', MIB / 2)}${filled(']', MIB / 2)}`],
  ['values', `[${filled('{},', 4 * MIB)}0]`],
]) {
  const args = ['--eval', READ_ENGINE, saved('model.engine', engineWith(`{"a":${value}}`))];
  t.test(`an engine's prefix of ${name}`, (t) => isRefused(t, args, 'Ultralytics header'));
}

import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';

/** Those that load with the file: not of types alone, and not on demand. */
const EAGER_IMPORT = /^(?:import|export) (?!type )[^;]*?from '([^']+)'/gm;

function importsOf(file, pattern) {
  return [...readFileSync(packagePath(`src/${file}`), 'utf8').matchAll(pattern)].map(([, name]) =>
    name.startsWith('.') ? join(dirname(file), name.replace(/\.js$/, '.ts')) : name,
  );
}

const isOurs = (name) => name.endsWith('.ts');

function reachedFrom(start, next) {
  const reached = new Set(next(start));
  for (const node of reached) for (const further of next(node)) reached.add(further);
  return reached;
}

t.test('the daemon starts without the libraries that only other work needs', async (t) => {
  const loaded = reachedFrom('cli/run.ts', (name) => (isOurs(name) ? importsOf(name, EAGER_IMPORT) : []));
  t.ok(loaded.has('mqtt'));
  const heavy = ['aedes', 'better-sqlite3', 'onnxruntime-node', 'prom-client', 'protobufjs', 'sharp'];
  t.strictSame(
    heavy.filter((name) => loaded.has(name)),
    [],
  );
});

t.test('the vision process loads the image library only to read an image', async (t) => {
  const loaded = reachedFrom('vision/process/main.ts', (name) => (isOurs(name) ? importsOf(name, EAGER_IMPORT) : []));
  t.ok(loaded.has('vision/images/image-file.ts'));
  t.notOk(loaded.has('sharp'));
});

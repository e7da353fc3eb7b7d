import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';

// A folder of native/ may include only its own headers and those of earlier rows.
const LAYERS = [
  ['base'],
  ['image'],
  ['tasks'],
  ['pipeline'],
  ['runtime', 'capture'],
  ['backends', 'encode'],
  ['binding'],
];

function mayInclude(file, header) {
  const [from, to] = [file, header].map((path) => path.split('/')[0]);
  const [fromRow, toRow] = [from, to].map((folder) => LAYERS.findIndex((row) => row.includes(folder)));
  return toRow >= 0 && (from === to || toRow < fromRow);
}

function forbiddenIncludes(root) {
  return readdirSync(root, { recursive: true })
    .filter((file) => /\.(h|cpp|cu)$/.test(file))
    .sort()
    .flatMap((file) =>
      [...readFileSync(join(root, file), 'utf8').matchAll(/^#include "(.+)"/gm)]
        .filter(([, header]) => !mayInclude(file, header))
        .map(([, header]) => `${file} includes ${header}`),
    );
}

t.test('includes in native/ go one way', async (t) => {
  t.strictSame(forbiddenIncludes(packagePath('native')), []);
});

t.test(
  'the check finds an include of a later row, of the same row, by a relative path or from a new folder',
  async (t) => {
    const root = t.testdir({
      base: { 'a.h': '#include "image/frame.h"\n#include "../image/frame.h"\n' },
      capture: { 'b.cpp': '#include "base/clock.h"\n#include "capture/b.h"\n#include "runtime/resources.h"\n' },
      unlisted: { 'c.cu': '#include "base/clock.h"\n' },
    });
    t.strictSame(forbiddenIncludes(root), [
      'base/a.h includes image/frame.h',
      'base/a.h includes ../image/frame.h',
      'capture/b.cpp includes runtime/resources.h',
      'unlisted/c.cu includes base/clock.h',
    ]);
  },
);

import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { packagePath } from '../../dist/common/package.js';
import { defaultSettings } from '../../dist/config/load.js';
import { configFiles } from '../config/config-files.js';
import { checkerOf } from './schemas.js';

const problemOf = checkerOf('config');
const { load } = configFiles(t);
const read = (path) => readFileSync(packagePath(path), 'utf8');

t.test("the shipped configs, the effective settings and the manual's examples fit the schema", async (t) => {
  const shipped = readdirSync(packagePath('config'), { recursive: true }).filter((name) => name.endsWith('.yaml'));
  t.ok(shipped.length > 1);
  for (const name of shipped) t.equal(problemOf(parse(read(`config/${name}`), { merge: true })), null, name);
  t.equal(problemOf(defaultSettings({ env: {}, overrides: { cameras: { a: { source: 'test://' } } } })), null);
  const pages = ['README.md', ...readdirSync(packagePath('docs')).map((page) => `docs/${page}`)];
  const examples = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) => [...read(page).matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => [page, text]))
    .filter(([, text]) => /^(cameras|model|mqtt|clocks):/m.test(text));
  t.ok(examples.length >= 4);
  for (const [page, text] of examples) t.equal(problemOf(parse(text, { merge: true })), null, page);
});

t.test('the schema refuses what the daemon refuses', async (t) => {
  for (const text of [
    'model: { min_score: 2 }',
    'model: { max_detections: 1.5 }',
    'mqtt: { detections: some }',
    'clocks: { lock: maybe }',
    'cameras: { a: { width: 640 } }',
    'cameras: { a: { source: test://, width: 8193 } }',
    'cameras: { a: { source: test://, lines: { b: { points: [[0, 0]] } } } }',
  ]) {
    t.throws(() => load(text), text);
    t.ok(problemOf(parse(text)), text);
  }
});

t.test('it takes empty keys and sections, and keys of later releases', async (t) => {
  t.equal(problemOf(parse('mqtt:\nmodel:\n  min_score:\n  added: 1\nadded: 1')), null);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { resolveLabels, wantedClasses } from '../../dist/models/labels.js';
import { scratchFolder } from '../support/cli.js';

const folder = scratchFolder(t);
const fromMetadata = (names, classes) => resolveLabels('auto', new Map([['names', names]]), classes).names;

function fromFile(content, classes = 3, name = 'labels.txt') {
  writeFileSync(join(folder, name), content);
  return resolveLabels(join(folder, name), new Map(), classes).names;
}

const fromYaml = (content) => fromFile(content, 3, 'data.yaml');

t.test("the user's names come first, then the model's, COCO's and numbers", (t) => {
  t.same(resolveLabels(['a', 'b'], new Map([['names', "{0: 'x', 1: 'y'}"]]), 2).names, ['a', 'b']);
  t.same(fromMetadata(`{0: 'no', 1: "men's, hat", 2: '007'}`, 3), ['no', "men's, hat", '007']);
  t.match(resolveLabels('auto', new Map(), 80).names, { 0: 'person', 79: 'toothbrush' });
  t.same(resolveLabels('auto', new Map(), 2).names, ['class_0', 'class_1']);
  t.end();
});

t.test('a file reads the same however it was saved', (t) => {
  const labels = ['person', 'traffic light', 'café'];
  for (const text of [
    labels.join('\n'),
    `\ufeff${labels.join('\r\n')}\r\n`,
    labels.join('\r'),
    labels.join('\n').replace(' ', '\u00a0'),
    labels.map((label, id) => `${id}: ${label}`).join('\n'),
    labels.map((label, id) => `${id}  ${label}`).join('\n'),
    ...[',', '.0,', ', ', ';', '\t', '=', ' - ', '. '].map((between) =>
      labels.map((label, id) => id + between + label).join('\n'),
    ),
    labels.map((label, id) => `${id + 1} ${label}`).join('\n'),
    labels.map((label, id) => `${label},${id}`).join('\n'),
    labels
      .map((label, id) => `${id},${label}`)
      .toReversed()
      .join('\n'),
    `id,name,\r\n${labels.map((label, id) => `"${id}","${label}",\r\n`).join('')},,\r\n`,
    `# Our classes\n${labels.map((label) => `'${label}',`).join('\n')}`,
    `{${labels.map((label, id) => `${id}: '${label}'`).join(',\n')}}`,
    JSON.stringify(labels),
    `\n ${labels.join('\u00a0\t\n\n')}\n\n`,
    labels.join('\n').normalize('NFD'),
  ]) {
    t.same(fromFile(text), labels, JSON.stringify(text));
  }
  t.same(fromFile('1 euro\n2 euro\n5 euro'), ['1 euro', '2 euro', '5 euro']);
  for (const names of [
    ['1 euro', '2 euro', '3 euro'],
    ['0', '1', '2'],
    ['gate:1', 'gate:2', 'gate:3'],
    ['7 up', 'cola', 'gate 1'],
    ['id card', 'tench, Tinca', 'b'],
  ]) {
    t.same(fromFile(names.join('\n')), names);
  }
  t.end();
});

t.test("a file may number COCO's names with COCO's gaps", (t) => {
  const coco = resolveLabels('coco', new Map(), 91, { cocoFirstId: 1 }).names;
  const text = coco.map((name, id) => name && `${id - 1}  ${name}\n`).join('');
  t.same(fromFile(text, 80), coco.filter(Boolean));
  t.end();
});

t.test('a file that could be misread is refused, even where the names cannot be counted', (t) => {
  for (const [text, reason] of [
    ['0,a\n1,b\n3,c', /ids do not count up/],
    ['0 a\n1 b\n1 c', /ids do not count up/],
    ['0,a\nb\n2,c', /"b" has no id/],
    ['id,name,colour\n0,a,red\n1,b,blue', /more columns/],
    ['a, b, c', /on one line/],
    ["item {\n  id: 1\n  name: 'a'\n}", /a label map/],
  ]) {
    t.throws(() => fromFile(text, null), reason);
  }
  t.end();
});

t.test('any names come back from any numbering', (t) => {
  const names = fc.uniqueArray(fc.stringMatching(/^[a-z][a-z0-9 ]{0,9}[a-z]$/), { minLength: 1 });
  const property = fc.property(names, fc.constantFrom(',', ': ', ' ', '\t'), fc.nat(1), (names, between, first) => {
    const text = names.map((name, at) => `${first + at}${between}${name}`).join('\n');
    return fromFile(text, names.length).join() === names.join();
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  t.end();
});

t.test("a training set's data.yaml gives its names, in any of their forms", (t) => {
  for (const text of [
    "train: ../train/images\nnc: 3\nnames: ['no', '007', 'hard hat']\nroboflow:\n  version: 2\n",
    'path: ../sets # root\r\nnames:\r\n  2: hard hat\r\n  0: no\r\n  1: 007\r\ndownload: |\r\n  import os\r\n',
    '\ufeffnames:\n- no\n- 007\n- hard hat\n',
    '["no", "007", "hard hat"]',
  ]) {
    t.same(fromYaml(text), ['no', '007', 'hard hat'], JSON.stringify(text));
  }
  t.same(fromFile('nc: 3\nnames: [a, b, c]'), ['a', 'b', 'c'], 'whatever the file is called');
  t.throws(() => fromYaml('nc: 4\nnames: [a, b, c]'), /its nc is 4, but it has 3 names/);
  t.throws(() => fromYaml('names: {0: a, 1: b, 3: c}'), /class 2 has no name/);
  t.throws(() => fromYaml('names: [a, [b], c]'), /class 1 is not plain text/);
  t.throws(() => fromYaml('nc: 3\nnames:\n\t- a'), /line 3 is indented with a tab/);
  t.throws(() => fromYaml('train: images\nnc: 3'), /no list of names/);
  t.end();
});

t.test("names skip the background and the gaps in COCO's numbering", (t) => {
  const names = (setting, slots, numbering) => resolveLabels(setting, new Map(), slots, numbering).names;
  const coco = {
    1: 'person',
    11: 'fire hydrant',
    13: 'stop sign',
    27: 'backpack',
    67: 'dining table',
    70: 'toilet',
    90: 'toothbrush',
  };
  t.match(names('auto', 91, { background: 'first_or_last', cocoFirstId: 1 }), coco);
  t.match(['', ...names('coco', null, { cocoFirstId: 0 })], coco);
  t.equal(wantedClasses('all', names('auto', 91, { cocoFirstId: 1 })).filter(Boolean).length, 80);
  for (const slots of [3, null]) {
    t.same(names(['a', 'b'], slots, { background: 'first' }), ['', 'a', 'b']);
    t.same(names(['BACKGROUND', 'a', 'b'], slots, { background: 'first' }), ['', 'a', 'b']);
  }
  const either = { background: 'first_or_last' };
  t.same(names(['a', 'b', 'background'], 3, either), ['a', 'b', '']);
  t.same(names(['__background__', 'a', 'b'], 3, either), ['', 'a', 'b']);
  t.same(names(['a', 'b', 'c'], 3, either), ['a', 'b', 'c']);
  t.throws(() => names(['a', 'b'], 3, either), /add "background" to model.labels: first if RF-DETR 1.4/);
  t.equal(names('auto', 81, either)[0], 'class_0', "COCO's names could start at 0 or 1");
  t.throws(() => names(['a'], 3, { background: 'first' }), /has 3 classes, counting the background/);
  t.throws(() => names(['BACKGROUND', 'a'], 3, { background: 'first' }), /has 3 classes, counting the background/);
  t.end();
});

t.test('where rows give ids, the count comes from the metadata or the graph', (t) => {
  t.throws(() => resolveLabels(['a'], new Map([['names', "['x', 'y']"]]), null), /has 1 names, but the model has 2/);
  t.throws(() => resolveLabels(['a'], new Map([['graph.classes', '3']]), null), /has 1 names, but the model has 3/);
  t.same(resolveLabels(['a'], new Map(), null), { names: ['a'], source: 'setting', unchecked: true });
  t.end();
});

t.test('a fault names the cause and the fix', (t) => {
  const refused = (action, message) => t.throws(action, { message, code: 'bad_config' });
  refused(() => fromFile('a\nb'), /model.labels has 2 names, but the model has 3 classes/);
  refused(() => fromMetadata("{0: 'a'}", 3), /the model's metadata has 1 names/);
  refused(() => fromFile(Buffer.from('a\nb\ncafé', 'latin1')), /give a UTF-8 text file/);
  refused(() => fromFile(Buffer.from('\ufeffa\nb\nc', 'utf16le')), /give a UTF-8 text file/);
  refused(() => fromFile(Buffer.from('a\nb\nc', 'utf16le')), /give a UTF-8 text file/);
  refused(() => fromFile('a'.repeat(2 ** 20 + 1)), /at most 1 MiB/);
  refused(() => resolveLabels(join(folder, 'absent'), new Map(), 3), /absent cannot be read/);
  refused(() => wantedClasses(['persn'], ['person', 'car']), /no class persn; choose from person, car/);
  t.throws(() => fromMetadata('{0: ', 1), /metadata cannot be read; set model.labels/);
  t.end();
});

t.test('classes are chosen by name', (t) => {
  t.same(wantedClasses(['car'], ['person', 'car', 'car']), [false, true, true]);
  t.same(wantedClasses('all', ['person']), []);
  t.end();
});

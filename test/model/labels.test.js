import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { resolveLabels, wantedClasses } from '../../dist/model/labels.js';
import { scratchFolder } from '../support/cli.js';

const folder = scratchFolder(t);
const fromMetadata = (names, classes) => resolveLabels('auto', new Map([['names', names]]), classes).names;

function fromFile(content, classes = 3) {
  writeFileSync(join(folder, 'labels.txt'), content);
  return resolveLabels(join(folder, 'labels.txt'), new Map(), classes).names;
}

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
    `\n ${labels.join('\u00a0\t\n\n')}\n\n`,
    labels.join('\n').normalize('NFD'),
  ]) {
    t.same(fromFile(text), labels, JSON.stringify(text));
  }
  t.end();
});

t.test('a fault names the cause and the fix', (t) => {
  const refused = (action, message) => t.throws(action, { message, exitCode: 78 });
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

import { appendFileSync, chmodSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const CONDITIONS = 'simulation/conditions.json';
const CALLS = 'simulation/calls.jsonl';

/** The folder that a test and the stand-in programs share. */
export class Tree {
  constructor(root) {
    this.root = root;
  }

  has(path) {
    return statSync(join(this.root, path), { throwIfNoEntry: false })?.isFile() ?? false;
  }

  read(path) {
    return readFileSync(join(this.root, path), 'utf8').trim();
  }

  number(path) {
    return Number(this.read(path));
  }

  /** All at once, as sysfs never shows half a value. */
  write(path, value) {
    const file = join(this.root, path);
    const draft = join(dirname(file), `.draft-${process.pid}`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(draft, `${value}\n`);
    renameSync(draft, file);
  }

  /** What a test has injected that has no file in sysfs. */
  get conditions() {
    return this.has(CONDITIONS) ? JSON.parse(this.read(CONDITIONS)) : {};
  }

  set(changes) {
    this.write(CONDITIONS, JSON.stringify({ ...this.conditions, ...changes }));
  }

  noteCall(program, args) {
    appendFileSync(join(this.root, CALLS), `${JSON.stringify({ program, args, pid: process.pid })}\n`);
  }

  get calls() {
    return this.read(CALLS)
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  forgetCalls() {
    this.write(CALLS, '');
    // A test may run a stand-in as another user.
    chmodSync(join(this.root, CALLS), 0o666);
  }
}

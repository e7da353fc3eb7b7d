import { readFileSync, statSync } from 'node:fs';
import { parse } from 'yaml';
import { EXIT_BAD_CONFIG, messageOf, UserError } from '../errors.js';

const MAX_LABEL_FILE_BYTES = 1024 * 1024;
const STRUCTURED_FILE = /\.(ya?ml|json)$/i;
const NAMES_KEY = /^names\s*:/m;
const ID_BEFORE_NAME = /^(\d+):?\s+/;

/** Every value stays text, so that classes called `no` or `007` keep their names. */
export function parseNames(text: string): unknown {
  if (text.length > MAX_LABEL_FILE_BYTES) throw new Error('it is longer than 1 MiB');
  // The check for repeated keys takes quadratic time, and the training tools make none.
  return parse(text, { schema: 'failsafe', logLevel: 'error', uniqueKeys: false });
}

/** A list of names, or names by their ids. */
export function namesInOrder(names: unknown): string[] {
  if (typeof names !== 'object' || names === null) throw new Error('it has no list of names');
  return Object.entries(names).map(([id, name], index) => {
    if (!/^\d+$/.test(id)) throw new Error('it has no list of names');
    if (Number(id) !== index || name === '') throw new Error(`class ${index} has no name`);
    if (typeof name !== 'string') throw new Error(`the name of class ${index} is not plain text`);
    return name.normalize().trim();
  });
}

function readStructured(text: string): string[] {
  const data = parseNames(text) as { names?: unknown; nc?: unknown } | null;
  const names = namesInOrder(data?.names ?? data);
  if (!data?.nc || Number(data.nc) === names.length) return names;
  throw new Error(`its nc is ${data.nc}, but it has ${names.length} names`);
}

function readLines(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  const names = lines.filter((line) => line !== '');
  const isNumbered = names.every((line, id) => ID_BEFORE_NAME.exec(line)?.[1] === String(id));
  return isNumbered ? names.map((line) => line.replace(ID_BEFORE_NAME, '')) : names;
}

/** A name on each line, or a training set's `data.yaml`. */
export function readLabelFile(file: string): string[] {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_LABEL_FILE_BYTES) throw new Error('it must be a file of at most 1 MiB');
    const saved = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
    const text = saved.normalize().replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
    if (text.includes('\0')) throw new Error('it is not text');
    const names = STRUCTURED_FILE.test(file) || NAMES_KEY.test(text) ? readStructured(text) : readLines(text);
    if (names.length === 0) throw new Error('it has no names');
    return names;
  } catch (error) {
    throw new UserError(
      `model.labels: ${file} cannot be read (${messageOf(error).split(/:?\n/)[0]}); ` +
        'give a UTF-8 text file with a name on each line, or a data.yaml with names',
      EXIT_BAD_CONFIG,
    );
  }
}

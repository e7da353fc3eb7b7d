import { readFileSync, statSync } from 'node:fs';
import { EXIT_BAD_CONFIG, messageOf, UserError } from '../errors.js';
import { excerpt } from '../log/printable.js';
import { parseSyntax } from '../yaml-syntax.js';

const MAX_LABEL_FILE_BYTES = 1024 * 1024;
/** Three times what the most classes take. A syntax tree has some hundred bytes for each. */
const MAX_LEXEMES = 50_000;
/** A label is repeated in every box that is published. */
const MAX_LABEL_LENGTH = 256;
const STRUCTURED_FILE = /\.(ya?ml|json)$/i;
const NAMES_KEY = /^names\s*:/m;
const ID_BEFORE_NAME = /^(\d+):?\s+/;

/** Every value stays text, so that classes called `no` or `007` keep their names. */
export function parseNames(text: string): unknown {
  if (text.length > MAX_LABEL_FILE_BYTES) throw new Error('it is longer than 1 MiB');
  const document = parseSyntax(text, MAX_LEXEMES);
  if (!Array.isArray(document)) return document.toJS();
  throw new Error(`line ${text.slice(0, document[0]?.offset).split('\n').length} ${document[0]?.problem}`);
}

/** The length is checked first, as normalising can take quadratic time. */
function tidied(name: string, id: number): string {
  if (name.length <= MAX_LABEL_LENGTH) return name.normalize().trim();
  throw new Error(`the name of class ${id} is longer than the limit of ${MAX_LABEL_LENGTH} characters`);
}

/** A list of names, or names by their ids. */
export function namesInOrder(names: unknown): string[] {
  if (typeof names !== 'object' || names === null) throw new Error('it has no list of names');
  return Object.entries(names).map(([id, name], index) => {
    if (!/^\d+$/.test(id)) throw new Error('it has no list of names');
    if (Number(id) !== index || name === '') throw new Error(`class ${index} has no name`);
    if (typeof name !== 'string') throw new Error(`the name of class ${index} is not plain text`);
    return tidied(name, index);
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
  return names.map((line, id) => tidied(isNumbered ? line.replace(ID_BEFORE_NAME, '') : line, id));
}

/** A name on each line, or a training set's `data.yaml`. */
export function readLabelFile(file: string): string[] {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_LABEL_FILE_BYTES) throw new Error('it must be a file of at most 1 MiB');
    const saved = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
    const text = saved.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
    if (text.includes('\0')) throw new Error('it is not text');
    const names = STRUCTURED_FILE.test(file) || NAMES_KEY.test(text) ? readStructured(text) : readLines(text);
    if (names.length === 0) throw new Error('it has no names');
    return names;
  } catch (error) {
    throw new UserError(
      `model.labels: ${file} cannot be read (${excerpt(messageOf(error), 200)}); ` +
        'give a UTF-8 text file with a name on each line, or a data.yaml with names',
      EXIT_BAD_CONFIG,
    );
  }
}

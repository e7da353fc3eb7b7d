import { describeProblem, messageOf, UserError } from '../common/errors.js';
import { readSmallFile } from '../common/files.js';
import { excerpt } from '../common/text.js';
import { parseSyntax, type SyntaxFault } from '../common/yaml-syntax.js';
import { COCO_IDS, COCO_LABELS } from './coco-labels.js';

const MAX_LABEL_FILE_BYTES = 1024 * 1024;
/** Three times what MAX_CLASSES names need. Each costs a few hundred bytes in the syntax tree. */
const MAX_LEXEMES = 50_000;
/** A label is repeated in every box that is published. */
const MAX_LABEL_LENGTH = 256;
const STRUCTURED_FILE = /\.(ya?ml|json)$/i;
const NAMES_KEY = /^names\s*:/m;
const ID_BEFORE_NAME = /^["']?(?<id>\d+)(?:\.0)?["']?(?<separator> *[,;:=|\t]|[.)] | - | )\s*(?<name>\S.*)$/;
const ID_AFTER_NAME = /^(?<name>.*?[^\s,;:=|])(?<separator> *[,;:=|\t])\s*(?<id>\d+),?$/;
const QUOTED = /^(["'])(.*)\1$/;
const COLUMN_TITLES = /^["']?(\w*[ _]?(id|index|name)|class|label)["']?( ?[,;|\t]["']?[\w ]*\w["']?)+[,;]*$/i;

/** Every value stays text, so that classes called `no` or `007` keep their names. */
export function parseNames(text: string): unknown {
  if (text.length > MAX_LABEL_FILE_BYTES) throw new Error('it is longer than 1 MiB');
  const document = parseSyntax(text, MAX_LEXEMES);
  if (!Array.isArray(document)) return document.toJS();
  const [{ offset, ...problem }] = document as [SyntaxFault];
  throw new Error(`line ${text.slice(0, offset).split('\n').length} ${describeProblem(problem)}`);
}

/** The length is checked first, as normalising can take quadratic time. */
function normaliseName(name: string, id: number): string {
  if (name.length <= MAX_LABEL_LENGTH) return name.normalize().trim();
  throw new Error(`the name of class ${id} is longer than the limit of ${MAX_LABEL_LENGTH} characters`);
}

/** Accepts a list of names, or a map from ids to names. */
export function namesInOrder(names: unknown): string[] {
  if (typeof names !== 'object' || names === null) throw new Error('it has no list of names');
  return Object.entries(names).map(([id, name], index) => {
    if (!/^\d+$/.test(id)) throw new Error('it has no list of names');
    if (Number(id) !== index || name === '') throw new Error(`class ${index} has no name`);
    if (typeof name !== 'string') throw new Error(`the name of class ${index} is not plain text`);
    return normaliseName(name, index);
  });
}

function readStructured(text: string): string[] {
  const data = parseNames(text) as { names?: unknown; nc?: unknown } | null;
  const names = namesInOrder(data?.names ?? data);
  if (!data?.nc || Number(data.nc) === names.length) return names;
  throw new Error(`its nc is ${data.nc}, but it has ${names.length} names`);
}

interface NumberedName {
  id: number;
  separator: string;
  name: string;
}

function numberedName(line: string, pattern: RegExp): NumberedName | null {
  const { id, separator = '', name = '' } = pattern.exec(line)?.groups ?? {};
  return id === undefined ? null : { id: Number(id), separator, name };
}

/** A spreadsheet leaves separators for its empty cells, and quotes a name with a comma. */
function unquoteCell(name: string): string {
  const cell = name.replace(/[,;\s]+$/, '');
  const [, quote, inner] = QUOTED.exec(cell) ?? [];
  return quote && inner ? inner.replaceAll(quote + quote, quote) : cell;
}

/** Null if the lines are plain names. The ids must count up from 0 or 1, in any order, or be COCO's own. */
function withoutIds(lines: string[], pattern: RegExp): string[] | null {
  const parsed = lines.map((line) => numberedName(line, pattern));
  const rows = parsed.filter((row) => row !== null).sort((a, b) => a.id - b.id);
  const first = rows[0]?.id ?? 0;
  const gap = rows.findIndex(({ id }, index) => id !== first + index);
  const isCoco =
    rows.length === COCO_LABELS.length && rows.every(({ id }, index) => id - first + 1 === COCO_IDS[index]);
  const isInOrder = rows.length === lines.length && first <= 1 && (gap < 0 || isCoco);
  const names = rows.map(({ name }) => unquoteCell(name));
  const hasMoreColumns = ({ name, separator }: NumberedName): boolean =>
    /^[,;\t|]$/.test(separator) && !/^["']/.test(name) && unquoteCell(name).includes(separator);
  if (rows.length > 1 && rows.every(hasMoreColumns)) throw new Error('it has more columns than an id and a name');
  // The number may be part of a name, as in "1 euro" and "2 euro", or "gate:1" and "gate:2".
  const mayBeNames = pattern === ID_AFTER_NAME || rows.every(({ separator }) => separator === ' ');
  if (isInOrder && !(mayBeNames && first === 1 && new Set(names).size < names.length)) return names;
  const isNumberedFromZero = rows.length > 1 && first === 0 && new Set(names).size === names.length;
  if (2 * rows.length < lines.length || (mayBeNames && !isNumberedFromZero)) return null;

  const plain = lines[parsed.indexOf(null)];
  const fault = plain ? `"${plain}" has no id, and other lines have` : `its ids do not count up from 0 or 1`;
  throw new Error(`${fault}; if the numbers are part of the names, write them as a JSON list`);
}

function readLines(text: string): string[] {
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => !/^(#\s|[,;\s]*$)/.test(line.slice(0, MAX_LABEL_LENGTH)));
  // Checked before the patterns run, which take quadratic time on a long line.
  const short = lines.map(normaliseName);
  if (short.some((line) => /[{[]$/.test(line)))
    throw new Error('it is a label map or other code, and not a list of names');
  const rows = COLUMN_TITLES.test(short[0] ?? '') ? short.slice(1) : short;
  const names = withoutIds(rows, ID_BEFORE_NAME) ?? withoutIds(rows, ID_AFTER_NAME) ?? short.map(unquoteCell);
  const [only, ...more] = names;
  if (more.length === 0 && /[,;]/.test(only ?? '')) throw new Error('its names are on one line');
  return names;
}

/** Reads a file with a name on each line, or a training set's `data.yaml`. */
export function readLabelFile(file: string): string[] {
  try {
    const bytes = readSmallFile(file, MAX_LABEL_FILE_BYTES);
    if (!bytes) throw new Error('it must be a file of at most 1 MiB');
    const saved = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    const text = saved.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
    if (text.includes('\0')) throw new Error('it is not text');
    const isStructured = STRUCTURED_FILE.test(file) || NAMES_KEY.test(text) || /^\s*[[{]/.test(text);
    const names = isStructured ? readStructured(text) : readLines(text);
    if (names.length === 0) throw new Error('it has no names');
    return names;
  } catch (error) {
    throw new UserError(
      'bad_config',
      `model.labels: ${file} cannot be read (${excerpt(messageOf(error), 200)})`,
      'give a UTF-8 text file with a name on each line, or a data.yaml with names',
    );
  }
}

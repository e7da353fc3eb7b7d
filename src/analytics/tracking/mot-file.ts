import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { messageOf, UserError } from '../../common/errors.js';
import { round } from '../../common/statistics.js';
import { excerpt } from '../../common/text.js';
import type { Box } from './boxes.js';

/** One row of a MOTChallenge file of detections, labels or tracks. */
export interface MotRow {
  frame: number;
  /** -1 for a detection. */
  id: number;
  /** Left, top, right and bottom, as elsewhere in this code. The file has a width and a height. */
  box: Box;
  score: number;
}

const MAX_MIB = 128;
const MAX_LINE_LENGTH = 100_000;
const COLUMNS = ['frame', 'id', 'left', 'top', 'width', 'height', 'score'];
const ROW_FORMAT = `write each row as ${COLUMNS.join(',')}`;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

function fieldsOf(line: string): string[] {
  const separator = [';', ','].find((mark) => line.includes(mark)) ?? /\s+/;
  return line.split(separator, COLUMNS.length).map((field) => field.replace(/^\s*"(.*)"\s*$/, '$1').trim());
}

/** A header whose fifth column is not the width is not skipped, because its rows would be misread. */
function isHeader([first = '', , , , fifth = '']: string[]): boolean {
  return /frame/i.test(first) && /width|(\b|_)w\b/i.test(fifth);
}

function parseRow(fields: string[], fail: (cause: string, fix: string) => never): MotRow {
  if (fields.length < COLUMNS.length - 1) fail(`it has ${fields.length} of 7 values`, ROW_FORMAT);
  const [frame, id, left, top, width, height, score] = COLUMNS.map((column, index) => {
    const field = fields[index] ?? '';
    if (column === 'score' && field === '') return 1;
    if (DECIMAL.test(field) && Number.isFinite(Number(field))) return Number(field);
    return fail(`the ${column} is "${excerpt(field, 40)}"`, `${ROW_FORMAT}, in numbers such as 12.5`);
  }) as [number, number, number, number, number, number, number];
  if (!Number.isSafeInteger(frame) || frame < 0) fail(`the frame is ${frame}`, 'count frames as 1, 2, 3 and so on');
  if (width < 0 || height < 0) fail(`the box is ${width} by ${height}`, 'give a width and a height above 0');
  return { frame, id, box: [left, top, left + width, top + height], score };
}

/** Returns the rows in file order. `name` is used in errors. */
export function parseMot(text: string, name: string): MotRow[] {
  const rows: MotRow[] = [];
  for (const [index, rawLine] of text.split(/\r\n?|\n/).entries()) {
    const fail = (cause: string, fix: string): never => {
      throw new UserError('failed', `${name}, line ${index + 1}: ${cause}`, fix);
    };
    if (rawLine.length > MAX_LINE_LENGTH) fail(`it has over ${MAX_LINE_LENGTH} characters`, ROW_FORMAT);
    const line = rawLine.trim();
    if (/^(#|[,;\s]*$)/.test(line)) continue;
    const fields = fieldsOf(line);
    if (rows.length > 0 || !isHeader(fields)) rows.push(parseRow(fields, fail));
  }
  return rows;
}

export async function readMotFile(file: string): Promise<MotRow[]> {
  let text: string;
  try {
    const bytes = await buffer(createReadStream(file, { end: MAX_MIB * 2 ** 20 }));
    if (bytes.length > MAX_MIB * 2 ** 20) throw new Error('it is too large');
    if (bytes.includes(0)) throw new Error('it is not UTF-8 text');
    text = bytes.toString();
  } catch (error) {
    throw new UserError(
      'failed',
      `${file} cannot be read (${messageOf(error)})`,
      `give a MOTChallenge file in UTF-8, of at most ${MAX_MIB} MiB`,
    );
  }
  return parseMot(text, file);
}

/** Groups the rows by frame, in frame order. */
export function byFrame(rows: MotRow[]): Map<number, MotRow[]> {
  const frames = new Map<number, MotRow[]>();
  for (const row of rows.toSorted((a, b) => a.frame - b.frame)) {
    if (!frames.get(row.frame)?.push(row)) frames.set(row.frame, [row]);
  }
  return frames;
}

export function formatMotRow({ frame, id, box: [left, top, right, bottom], score }: MotRow): string {
  const rect = [left, top, right - left, bottom - top].map((value) => round(value, 2));
  return [frame, id, ...rect, round(score, 4), -1, -1, -1].join(',');
}

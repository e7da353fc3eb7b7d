import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { messageOf, UserError } from '../../common/errors.js';
import { round } from '../../common/statistics.js';
import { printable } from '../../common/text.js';
import type { Box } from './boxes.js';

/** One row of a MOTChallenge file of detections, labels or tracks. */
export interface MotRow {
  frame: number;
  /** -1 for a detection. */
  id: number;
  /** Left, top, right and bottom, as everywhere else; the file has a width and a height. */
  box: Box;
  score: number;
}

const MOST_MIB = 128;
const MOST_LINE_LENGTH = 100_000;
const COLUMNS = ['frame', 'id', 'left', 'top', 'width', 'height', 'score'];
const ROW_FORMAT = `write each row as ${COLUMNS.join(',')}`;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

function fieldsOf(line: string): string[] {
  const separator = [';', ','].find((mark) => line.includes(mark)) ?? /\s+/;
  return line.split(separator, COLUMNS.length).map((field) => field.replace(/^\s*"(.*)"\s*$/, '$1').trim());
}

/** A heading that puts anything but the width fifth is not skipped, as the rows would be misread. */
function isHeading([first = '', , , , fifth = '']: string[]): boolean {
  return /frame/i.test(first) && /width|(\b|_)w\b/i.test(fifth);
}

function toRow(fields: string[]): MotRow {
  if (fields.length < COLUMNS.length - 1) throw new Error(`it has ${fields.length} of 7 values; ${ROW_FORMAT}`);
  const [frame, id, left, top, width, height, score] = COLUMNS.map((column, index) => {
    const field = fields[index] ?? '';
    if (column === 'score' && field === '') return 1;
    if (DECIMAL.test(field) && Number.isFinite(Number(field))) return Number(field);
    throw new Error(`the ${column} is "${printable(field.slice(0, 40))}"; ${ROW_FORMAT}, in numbers such as 12.5`);
  }) as [number, number, number, number, number, number, number];
  if (!Number.isSafeInteger(frame) || frame < 0) throw new Error(`the frame is ${frame}; count frames 1, 2, 3 and on`);
  if (width < 0 || height < 0) throw new Error(`the box is ${width} by ${height}; give a width and a height above 0`);
  return { frame, id, box: [left, top, left + width, top + height], score };
}

/** The rows in the order of the text. `name` is for errors. */
export function parseMot(text: string, name: string): MotRow[] {
  const rows: MotRow[] = [];
  for (const [index, saved] of text.split(/\r\n?|\n/).entries()) {
    try {
      if (saved.length > MOST_LINE_LENGTH) throw new Error(`it has over ${MOST_LINE_LENGTH} characters; ${ROW_FORMAT}`);
      const line = saved.trim();
      if (/^(#|[,;\s]*$)/.test(line)) continue;
      const fields = fieldsOf(line);
      if (rows.length > 0 || !isHeading(fields)) rows.push(toRow(fields));
    } catch (error) {
      throw new UserError('failed', `${name}, line ${index + 1}: ${messageOf(error)}`);
    }
  }
  return rows;
}

export async function readMotFile(file: string): Promise<MotRow[]> {
  let text: string;
  try {
    const bytes = await buffer(createReadStream(file, { end: MOST_MIB * 2 ** 20 }));
    if (bytes.length > MOST_MIB * 2 ** 20) throw new Error('it is too large');
    if (bytes.includes(0)) throw new Error('it is not UTF-8 text');
    text = bytes.toString();
  } catch (error) {
    throw new UserError(
      'failed',
      `${file} cannot be read (${messageOf(error)})`,
      `give a MOTChallenge file in UTF-8, of at most ${MOST_MIB} MiB`,
    );
  }
  return parseMot(text, file);
}

/** The rows of each frame that has any, with the frames in order. */
export function byFrame(rows: MotRow[]): Map<number, MotRow[]> {
  const frames = new Map<number, MotRow[]>();
  for (const row of rows.toSorted((a, b) => a.frame - b.frame)) {
    if (!frames.get(row.frame)?.push(row)) frames.set(row.frame, [row]);
  }
  return frames;
}

export function formatMotRow({ frame, id, box: [left, top, right, bottom], score }: MotRow): string {
  const place = [left, top, right - left, bottom - top].map((value) => round(value, 2));
  return [frame, id, ...place, round(score, 4), -1, -1, -1].join(',');
}

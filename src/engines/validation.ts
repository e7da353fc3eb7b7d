import { excerpt } from '../common/text.js';
import { describeTensors, elementCount, type TensorInfo } from '../models/tensors.js';

export interface Output extends TensorInfo {
  values: Float64Array;
}

export interface Box {
  class: number;
  score: number;
  box: number[];
}

/** What one back end made of the picture. `boxes` come from before NMS, and are null for a network that is no detector. */
export interface ValidationRun {
  outputs: Output[];
  boxes: Box[] | null;
}

/** A box that scores this on one side must be there on the other, which reports down to LEAST_SCORE. */
const SURE_SCORE = 0.3;
export const MIN_SCORE = 0.05;
const LEAST_OVERLAP = 0.7;
/** Two classes that score nearly the same may change places in a box. */
const LEAST_MATCHED = 0.9;
/** Two libraries round a quantised network differently at every layer. */
const TOLERANCE = { float: { score: 0.1, values: 0.05 }, quantised: { score: 0.25, values: 0.2 } };

function overlap([aLeft = 0, aTop = 0, aRight = 0, aBottom = 0]: number[], b: number[]): number {
  const [left = 0, top = 0, right = 0, bottom = 0] = b;
  const width = Math.max(0, Math.min(aRight, right) - Math.max(aLeft, left));
  const shared = width * Math.max(0, Math.min(aBottom, bottom) - Math.max(aTop, top));
  const union = (aRight - aLeft) * (aBottom - aTop) + (right - left) * (bottom - top) - shared;
  return union > 0 ? shared / union : 1;
}

export function confidentBoxes(boxes: Box[]): Box[] {
  return boxes.filter(({ score }) => score >= SURE_SCORE);
}

/** How many of our sure boxes have no twin among theirs. */
export function unmatchedBoxes(ours: Box[], theirs: Box[], likeness: { score: number; overlap: number }): number {
  const isLike = (one: Box) => (other: Box) =>
    one.class === other.class &&
    Math.abs(one.score - other.score) <= likeness.score &&
    overlap(one.box, other.box) >= likeness.overlap;
  return confidentBoxes(ours).filter((one) => !theirs.some(isLike(one))).length;
}

function compareBoxes(expected: Box[], actual: Box[], tolerance: number): string | null {
  const lacking = (ours: Box[], theirs: Box[], say: (count: number, of: number) => string): string | null => {
    const sure = confidentBoxes(ours).length;
    const unmatched = unmatchedBoxes(ours, theirs, { score: tolerance, overlap: LEAST_OVERLAP });
    return sure - unmatched >= sure * LEAST_MATCHED ? null : say(unmatched, sure);
  };
  return (
    lacking(expected, actual, (count, of) => `it misses ${count} of the ${of} boxes that the ONNX file finds`) ??
    lacking(actual, expected, (count, of) => `${count} of its ${of} boxes are not found by the ONNX file`)
  );
}

/** The size of the difference, as a share of the size of what was expected. */
function relativeError(expected: Float64Array, actual: Float64Array): number {
  let [error, size] = [0, 0];
  for (const [index, value] of expected.entries()) {
    if (!Number.isFinite(value)) continue;
    error += (value - (actual[index] ?? 0)) ** 2;
    size += value ** 2;
  }
  return Math.sqrt(error / Math.max(size, 1e-6 * expected.length, Number.MIN_VALUE));
}

/** Each column in order of size, which no order of the rows changes. */
function sortedColumns(values: Float64Array, columns: number): Float64Array {
  const rows = values.length / columns;
  const sorted = values.map((_, index) => values[(index % rows) * columns + Math.floor(index / rows)] ?? 0);
  for (let column = 0; column < columns; column++) sorted.subarray(column * rows, (column + 1) * rows).sort();
  return sorted;
}

function compareValues(expected: Output, { values }: Output, tolerance: number): string | null {
  let error = relativeError(expected.values, values);
  // A top-k layer may put rows that score alike in another order.
  if (error > tolerance && expected.shape.length === 3) {
    const columns = expected.shape[2] ?? 1;
    error = Math.min(error, relativeError(sortedColumns(expected.values, columns), sortedColumns(values, columns)));
  }
  return error <= tolerance ? null : `its ${excerpt(expected.name)} is off by ${Math.round(error * 100)}%`;
}

function countNotFinite(outputs: Output[]): number {
  return outputs.reduce((sum, { values }) => values.reduce((count, x) => count + Number(!Number.isFinite(x)), sum), 0);
}

/** How an engine differs from its ONNX file, or null. `expected` is null where only TensorRT can run that file. */
export function findMismatch(expected: ValidationRun | null, actual: ValidationRun, quantised: boolean): string | null {
  const notFinite = countNotFinite(actual.outputs);
  if (notFinite > countNotFinite(expected?.outputs ?? [])) return `${notFinite} of its output values are not finite`;
  if (!expected) return null;

  const tolerance = TOLERANCE[quantised ? 'quantised' : 'float'];
  const fault = expected.boxes && compareBoxes(expected.boxes, actual.boxes ?? [], tolerance.score);
  if (fault) return fault;
  // Most of a detector's rows are background, in which the two may differ freely. Its boxes are the better evidence.
  if (expected.boxes && confidentBoxes(expected.boxes).length > 0) return null;

  for (const output of expected.outputs) {
    const twin = actual.outputs.find(({ name }) => name === output.name);
    if (!twin || elementCount(twin) !== elementCount(output)) {
      return `it gives ${describeTensors(actual.outputs)} instead of ${describeTensors(expected.outputs)}`;
    }
    // The classes and scores of background rows are as good as random.
    const difference = expected.boxes && output.shape.length < 3 ? null : compareValues(output, twin, tolerance.values);
    if (difference) return difference;
  }
  return null;
}

import type { TensorInfo } from '../../models/tensors.js';

/** Outputs whose length varies are read as this many rows. The unused rows are zero, so their score is 0. */
const MAX_ROWS = 4096;

const COUNT_NAME = /num|count/;
/** The possible lengths of a row that holds one detection. */
const ROW_LENGTHS = [4, 6, 7];

/** `declared` is the shape in the file, and `sample` comes from one run, which may have found nothing or one box. */
function rowAxisOf(declared: number[], sample: number[]): number {
  if (sample.length !== 2) return sample.length === 3 ? 1 : 0;
  const looksLikeBatch = sample[0] === 1 && declared[1] === -1 && !ROW_LENGTHS.includes(sample[1] ?? 0);
  return declared[0] === 1 || looksLikeBatch ? 1 : 0;
}

/** A shape that is large enough for this output of a network with built-in NMS. */
export function paddedShape(declared: number[], { name, shape }: TensorInfo): number[] {
  const axis = rowAxisOf(declared, shape);
  const onlyBatchIsOpen = axis === 0 && (declared[1] ?? 0) > Math.max(...ROW_LENGTHS);
  const isFixed = COUNT_NAME.test(name) || (declared[axis] ?? -1) >= 0 || onlyBatchIsOpen;
  return shape.map((side, each) => (each === axis && !isFixed ? Math.max(side, MAX_ROWS) : side));
}

export function copyPadded(from: Uint8Array, to: Uint8Array): void {
  to.set(from.subarray(0, to.length));
  to.fill(0, from.length);
}

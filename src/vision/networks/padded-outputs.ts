import type { TensorInfo } from '../../models/tensors.js';

/** Outputs whose length varies are read as this many rows. Those left over are zero, and so score nothing. */
const MOST_ROWS = 4096;

const COUNT_NAME = /num|count/;
/** Of a row that holds a whole detection. */
const ROW_LENGTHS = [4, 6, 7];

/** `declared` is the shape in the file, and `sample` comes from one run, which may have found nothing or one box. */
function rowAxisOf(declared: number[], sample: number[]): number {
  if (sample.length !== 2) return sample.length === 3 ? 1 : 0;
  const looksLikeBatch = sample[0] === 1 && declared[1] === -1 && !ROW_LENGTHS.includes(sample[1] ?? 0);
  return declared[0] === 1 || looksLikeBatch ? 1 : 0;
}

/** The shape that holds whatever a network with NMS inside gives for this output. */
export function paddedShape(declared: number[], { name, shape }: TensorInfo): number[] {
  const axis = rowAxisOf(declared, shape);
  const onlyBatchIsOpen = axis === 0 && (declared[1] ?? 0) > Math.max(...ROW_LENGTHS);
  const isFixed = COUNT_NAME.test(name) || (declared[axis] ?? -1) >= 0 || onlyBatchIsOpen;
  return shape.map((side, each) => (each === axis && !isFixed ? Math.max(side, MOST_ROWS) : side));
}

export function copyPadded(from: Uint8Array, to: Uint8Array): void {
  to.set(from.subarray(0, to.length));
  to.fill(0, from.length);
}

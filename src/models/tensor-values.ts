import { elementCount, isFloat, type TensorInfo } from './tensors.js';

// Converts whole tensors to and from plain numbers. This is slow, and is not used per frame.

export const ARRAY_OF_TYPE = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
};

type ElementType = keyof typeof ARRAY_OF_TYPE;

const HALF_INFINITY = 0x7c00;

function fromHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const notFinite = fraction ? Number.NaN : Number.POSITIVE_INFINITY;
  const size = exponent === 31 ? notFinite : (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
  return bits & 0x8000 ? -size : size;
}

function toHalf(value: number): number {
  if (Number.isNaN(value)) return HALF_INFINITY + 1;
  const size = Math.min(Math.abs(value), 2 ** 16);
  const exponent = Math.max(-14, Math.floor(Math.log2(size)));
  return (value < 0 ? 0x8000 : 0) | (((exponent + 14) << 10) + Math.round(size * 2 ** (10 - exponent)));
}

export function decodeTensor({ type }: TensorInfo, bytes: Uint8Array): Float64Array {
  const elements: ArrayLike<number | bigint> = new ARRAY_OF_TYPE[type as ElementType](new Uint8Array(bytes).buffer);
  return Float64Array.from(elements, (element) => (type === 'float16' ? fromHalf(Number(element)) : Number(element)));
}

export function encodeTensor(tensor: TensorInfo, valueAt: (index: number) => number): Uint8Array {
  const elements = new ARRAY_OF_TYPE[tensor.type as ElementType](elementCount(tensor));
  for (let index = 0; index < elements.length; index++) {
    const value = valueAt(index);
    elements[index] =
      tensor.type === 'int64' ? BigInt(Math.trunc(value)) : tensor.type === 'float16' ? toHalf(value) : value;
  }
  return new Uint8Array(elements.buffer);
}

/** Grey for an image, and zeros for integers, which the network may use as indices. */
export function dummyInput(tensor: TensorInfo): Uint8Array {
  return encodeTensor(tensor, () => (isFloat(tensor) ? 0.5 : 0));
}

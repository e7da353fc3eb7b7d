import type { Size } from '../common/geometry.js';
import { excerpt } from '../common/text.js';

export interface TensorInfo {
  name: string;
  /** As ONNX spells it: float32, float16, int64 and so on. */
  type: string;
  /** -1 stands for a size that the file leaves open. */
  shape: number[];
}

export interface NetworkInfo {
  inputs: TensorInfo[];
  outputs: TensorInfo[];
}

const MOST_DESCRIBED = 12;

/** On one line, whatever the file calls them. */
export function describeTensors(tensors: TensorInfo[]): string {
  const shown = tensors.slice(0, MOST_DESCRIBED).map(({ name, type, shape }) => {
    return `${excerpt(name)} ${type} [${shape.map((side) => (side < 0 ? '?' : side)).join(',')}]`;
  });
  return [...shown, ...(tensors.length > MOST_DESCRIBED ? ['...'] : [])].join(', ');
}

export function isFloat({ type }: TensorInfo): boolean {
  return type === 'float32' || type === 'float16';
}

export function elementCount({ shape }: TensorInfo): number {
  return shape.reduce((count, side) => count * side, 1);
}

/** Reads `model.input_size`. */
export function parseSize(text: string): Size | null {
  const [width, height] = text.split('x').map(Number);
  return width && height ? { width, height } : null;
}

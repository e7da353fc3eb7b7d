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

export interface Size {
  width: number;
  height: number;
}

export function describeTensors(tensors: TensorInfo[]): string {
  return tensors.map(({ name, type, shape }) => `${name} ${type} [${shape.join(',')}]`).join(', ');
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

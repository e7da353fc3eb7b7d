import { open } from 'node:fs/promises';
import { UserError } from '../common/errors.js';

/** What can be read from an engine file without TensorRT. */
interface EngineFile {
  /** Where the plan starts. */
  offset: number;
  metadata: Map<string, string>;
  /** The TensorRT version that built it. NVIDIA does not document the header, so this is only for messages. */
  version: string | null;
}

const LENGTH_BYTES = 4;
const MAX_PREFIX_BYTES = 2 ** 20;
const MAX_DEPTH = 16;
const PLAN_MAGIC = 'ftrt';
const VERSION_OFFSET = 24;
const HEADER_BYTES = VERSION_OFFSET + 3;

export const USE_ONNX_FIX = 'name the .onnx file in model.path, and steadyframe builds an engine on this device';

/** Formats a value as Ultralytics does in an ONNX file's metadata, so that one parser reads both. */
function toPythonLiteral(value: unknown, depth: number): string {
  if (depth > MAX_DEPTH) throw new RangeError('it is nested too deeply');
  const inner = (item: unknown): string => toPythonLiteral(item, depth + 1);
  if (value === null) return 'None';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (Array.isArray(value)) return `[${value.map(inner).join(', ')}]`;
  if (typeof value === 'string')
    return depth === 0 ? value : /^[\w -]*$/.test(value) ? `'${value}'` : JSON.stringify(value);
  if (typeof value !== 'object') return String(value);
  const entries = Object.entries(value).map(([key, item]) => `${/^\d+$/.test(key) ? key : inner(key)}: ${inner(item)}`);
  return `{${entries.join(', ')}}`;
}

/** `head` is the start of the file. Ultralytics puts a length and that much JSON before the plan. */
export function parseEngineHeader(head: Buffer): EngineFile {
  const length = head.length > LENGTH_BYTES ? head.readUInt32LE(0) : 0;
  const hasPrefix =
    length > 0 && head[LENGTH_BYTES] === '{'.charCodeAt(0) && head.toString('latin1', 0, LENGTH_BYTES) !== PLAN_MAGIC;
  if (hasPrefix && length > MAX_PREFIX_BYTES) throw new RangeError('it is too long');
  const offset = hasPrefix ? LENGTH_BYTES + length : 0;
  if (hasPrefix && head.length <= offset) throw new RangeError('the file ends there');
  const fields = hasPrefix ? Object.entries(JSON.parse(head.toString('utf8', LENGTH_BYTES, offset))) : [];
  const plan = head.subarray(offset, offset + HEADER_BYTES);
  const isPlan = plan.length === HEADER_BYTES && plan.toString('latin1').startsWith(PLAN_MAGIC);
  return {
    offset,
    metadata: new Map(fields.map(([key, value]) => [key, toPythonLiteral(value, 0)])),
    version: isPlan && plan[VERSION_OFFSET] ? plan.subarray(VERSION_OFFSET).join('.') : null,
  };
}

export async function readEngineFile(file: string): Promise<EngineFile> {
  const handle = await open(file);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(LENGTH_BYTES + MAX_PREFIX_BYTES + HEADER_BYTES));
    return parseEngineHeader(buffer.subarray(0, bytesRead));
  } catch {
    throw new UserError(
      'bad_model',
      `model ${file} is cut short or damaged in its Ultralytics header, which has at most 1 MiB`,
      'copy it again',
    );
  } finally {
    await handle.close();
  }
}

/** Turns the backend's message about a model that failed to load into a cause and a fix. */
export function explainLoadError(
  file: string,
  message: string,
  engine: EngineFile | null,
  gpu: { name: string; libraryVersion: string },
): UserError {
  const error = (cause: string, fix: string): UserError =>
    new UserError('bad_model', `model ${file} ${cause} (${message})`, fix);
  if (/incompatible device/i.test(message))
    return error(`was built for another GPU than this ${gpu.name}`, USE_ONNX_FIX);
  if (/out ?of ?memory|bad_alloc/i.test(message)) {
    return error('does not fit in the free memory', 'stop other programs, or use a smaller model');
  }
  if (!engine) return error('does not load', 'copy or export it again');
  const { version } = engine;
  if (version ? version !== gpu.libraryVersion : /version tag|this version of TensorRT/i.test(message)) {
    const builder = version ? `TensorRT ${version}` : 'another TensorRT';
    return error(`was built by ${builder}, and this device has ${gpu.libraryVersion}`, USE_ONNX_FIX);
  }
  return error(
    `is damaged, or cannot be loaded by TensorRT ${gpu.libraryVersion}`,
    `copy it again, or ${USE_ONNX_FIX}`,
  );
}

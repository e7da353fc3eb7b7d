import { open } from 'node:fs/promises';
import { UserError } from '../common/errors.js';

/** What can be told of a TensorRT engine without TensorRT. */
export interface EngineFile {
  /** Where the plan starts. */
  offset: number;
  metadata: Map<string, string>;
  /** The TensorRT that built it. NVIDIA does not document the header, so this is only for messages. */
  version: string | null;
}

const LENGTH_BYTES = 4;
const MOST_PREFIX_BYTES = 2 ** 20;
const MOST_DEPTH = 16;
const PLAN_MAGIC = 'ftrt';
const VERSION_AT = 24;
const HEADER_BYTES = VERSION_AT + 3;

export const USE_ONNX_FIX = 'name the .onnx file in model.path, and steadyframe builds an engine on this device';

/** The same values are Python literals in an ONNX file's metadata, which is how the rest of the program reads them. */
function asPython(value: unknown, depth: number): string {
  if (depth > MOST_DEPTH) throw new RangeError('it is nested too deeply');
  const inner = (item: unknown): string => asPython(item, depth + 1);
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
  if (hasPrefix && length > MOST_PREFIX_BYTES) throw new RangeError('it is too long');
  const offset = hasPrefix ? LENGTH_BYTES + length : 0;
  if (hasPrefix && head.length <= offset) throw new RangeError('the file ends there');
  const fields = hasPrefix ? Object.entries(JSON.parse(head.toString('utf8', LENGTH_BYTES, offset))) : [];
  const plan = head.subarray(offset, offset + HEADER_BYTES);
  const isPlan = plan.length === HEADER_BYTES && plan.toString('latin1').startsWith(PLAN_MAGIC);
  return {
    offset,
    metadata: new Map(fields.map(([key, value]) => [key, asPython(value, 0)])),
    version: isPlan && plan[VERSION_AT] ? plan.subarray(VERSION_AT).join('.') : null,
  };
}

export async function readEngineFile(file: string): Promise<EngineFile> {
  const handle = await open(file);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(LENGTH_BYTES + MOST_PREFIX_BYTES + HEADER_BYTES));
    return parseEngineHeader(buffer.subarray(0, bytesRead));
  } catch {
    throw new UserError(
      'bad_model',
      `model ${file} is cut short or damaged in its Ultralytics header, which has at most 1 MiB`,
      `copy it again`,
    );
  } finally {
    await handle.close();
  }
}

/** Turns TensorRT's refusal into its reason and the fix. Completes "model FILE ...". */
export function explainRefusal(said: string, builtBy: string | null, gpuName: string, version: string): string {
  if (/incompatible device/i.test(said))
    return `was built for another GPU than this ${gpuName} (${said}); ${USE_ONNX_FIX}`;
  if (/out ?of ?memory|bad_alloc/i.test(said)) {
    return `does not fit in the memory that is free (${said}); stop other programs, or use a smaller model`;
  }
  if (!said.startsWith('TensorRT refused the engine')) return `does not load (${said}); copy or export it again`;
  const isOtherVersion = builtBy ? builtBy !== version : /version tag|this version of TensorRT/i.test(said);
  return isOtherVersion
    ? `was built by ${builtBy ? `TensorRT ${builtBy}` : 'another TensorRT'}, and this device has ${version} (${said}); ${USE_ONNX_FIX}`
    : `is damaged, or is no engine for TensorRT ${version} (${said}); copy it again, or ${USE_ONNX_FIX}`;
}

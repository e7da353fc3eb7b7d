import { closeSync, openSync, readSync } from 'node:fs';
import { messageOf } from '../common/errors.js';
import type { Fault } from './faults.js';
import type { RawConfig } from './raw-config.js';
import { parseYaml } from './yaml-tree.js';

export const MAX_FILE_BYTES = 128 * 1024;

const READ_PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file; create it, or name another with --config FILE',
  EACCES: 'this user may not read it; use sudo, or name another file with --config FILE',
  EISDIR: 'is a folder; name the config file itself',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'is not UTF-8 text; save it as UTF-8',
};

/** One for every read, as a run of reloads would leave many for the garbage collector. */
const buffer = Buffer.alloc(MAX_FILE_BYTES + 1);

/** Stops at the limit instead of asking for the size first, because a pipe or a device has none. */
function readIntoBuffer(file: string): Buffer {
  const descriptor = openSync(file, 'r');
  try {
    let filled = 0;
    for (;;) {
      const read = readSync(descriptor, buffer, filled, buffer.length - filled, null);
      if (read === 0) return buffer.subarray(0, filled);
      filled += read;
    }
  } finally {
    closeSync(descriptor);
  }
}

/** Gives null, and adds to `faults`, when the file is too broken for its keys to be checked. */
export function readConfigFile(file: string, faults: Fault[]): RawConfig | null {
  const refuse = (problem: string): null => {
    faults.push({ origin: { kind: 'file', file }, path: [], problem });
    return null;
  };
  let text: string;
  try {
    const bytes = readIntoBuffer(file);
    if (bytes.length > MAX_FILE_BYTES) {
      return refuse(`is larger than the limit of ${MAX_FILE_BYTES / 1024} KiB; check that this is the config file`);
    }
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    return refuse(READ_PROBLEMS[(error as NodeJS.ErrnoException).code ?? ''] ?? `cannot be read: ${messageOf(error)}`);
  }
  return parseYaml(text, file, faults);
}

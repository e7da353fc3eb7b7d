import { closeSync, openSync, readSync } from 'node:fs';
import { codeOf, messageOf } from '../common/errors.js';
import type { Fault, Reason } from './faults.js';
import type { RawConfig } from './raw-config.js';
import { parseYaml } from './yaml-tree.js';

export const MAX_FILE_BYTES = 128 * 1024;

const READ_ERRORS: Record<string, Reason> = {
  ENOENT: { cause: 'there is no such file', fix: 'create it, or name another with --config FILE' },
  EACCES: { cause: 'this user may not read it', fix: 'use sudo, or name another file with --config FILE' },
  EISDIR: { cause: 'is a folder', fix: 'name the config file itself' },
  ERR_ENCODING_INVALID_ENCODED_DATA: { cause: 'is not UTF-8 text', fix: 'save it as UTF-8' },
};

/** Shared by all reads, so that repeated reloads do not pile up garbage. */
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

/** Returns null, and adds to `faults`, when the file is too broken for its keys to be checked. */
export function readConfigFile(file: string, faults: Fault[]): RawConfig | null {
  const fail = (reason: Reason): null => {
    faults.push({ origin: { kind: 'file', file }, path: [], ...reason });
    return null;
  };
  let text: string;
  try {
    const bytes = readIntoBuffer(file);
    if (bytes.length > MAX_FILE_BYTES) {
      return fail({
        cause: `is larger than the limit of ${MAX_FILE_BYTES / 1024} KiB`,
        fix: 'check that this is the config file',
      });
    }
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    return fail(READ_ERRORS[codeOf(error)] ?? { cause: `cannot be read: ${messageOf(error)}`, fix: null });
  }
  return parseYaml(text, file, faults);
}

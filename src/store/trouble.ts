import { codeOf, messageOf } from '../errors.js';
import { BUILD_COMMAND } from '../package.js';

export type TroubleKind = 'full' | 'read_only' | 'corrupt' | 'newer_format' | 'in_use' | 'stalled' | 'failing';

/** What is wrong with the store, in the words of a finding. */
export interface Trouble {
  kind: TroubleKind;
  evidence: string;
  remedy: string;
}

export class NewerFormatError extends Error {}

export function isCorruption(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error));
}

export function diskFull(file: string): Trouble {
  return {
    kind: 'full',
    evidence: `The disk that holds ${file} is full.`,
    remedy: 'Free some space on it. Until then, new events may be kept in memory only, and a restart loses those.',
  };
}

export function setAside(file: string, keptAs: string): Trouble {
  return {
    kind: 'corrupt',
    evidence: `The database ${file} was corrupt; it was set aside as ${keptAs}, and a new one was begun.`,
    remedy: 'Look for disk errors in dmesg, and replace a failing card. Then move that file away, or delete it.',
  };
}

export function stalled(file: string, seconds: number): Trouble {
  return {
    kind: 'stalled',
    evidence: `The disk that holds ${file} has not answered for over ${seconds} s.`,
    remedy: 'Look for disk errors in dmesg, and for other programs that write much to that disk.',
  };
}

export function troubleOf(error: unknown, file: string): Trouble {
  const code = codeOf(error);
  if (error instanceof NewerFormatError) {
    return {
      kind: 'newer_format',
      evidence: `The database ${file} is from a newer release (${error.message}), and is left as it is.`,
      remedy: 'Install that release again, or move the file away to begin a new one. Until then nothing is stored.',
    };
  }
  if (/^(SQLITE_FULL|ENOSPC|EDQUOT)/.test(code)) return diskFull(file);
  if (/^(SQLITE_READONLY|EROFS|EACCES|EPERM)/.test(code)) {
    return {
      kind: 'read_only',
      evidence: `The database ${file} cannot be written (${code}).`,
      remedy: "Let steadyframe's user write to state_dir. If the disk has turned read-only, look for errors in dmesg.",
    };
  }
  if (/^SQLITE_BUSY/.test(code)) {
    return {
      kind: 'in_use',
      evidence: `Another program holds the database ${file}.`,
      remedy: 'Stop that program. Two daemons on one machine each need a state_dir of their own.',
    };
  }
  const notBuilt = code === 'ERR_DLOPEN_FAILED' || messageOf(error).includes('bindings file');
  return {
    kind: 'failing',
    evidence: `The database ${file} cannot be used: ${messageOf(error).split('\n', 1)[0]}.`,
    remedy: notBuilt
      ? `SQLite is not built for this Node.js; run ${BUILD_COMMAND}.`
      : 'Check that state_dir is a folder on a sound disk, and look for disk errors in dmesg.',
  };
}

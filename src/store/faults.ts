import { codeOf, messageOf } from '../common/errors.js';
import { BUILD_COMMAND } from '../common/package.js';
import { BACKUP_INTERVAL_S, backupFileOf } from './backup.js';

export type TroubleKind = 'full' | 'read_only' | 'corrupt' | 'newer_format' | 'in_use' | 'stalled' | 'failing';

/** What is wrong with the store, in the words of a finding. */
export interface Trouble {
  kind: TroubleKind;
  evidence: string;
  remedy: string;
}

export type RebuildReason = 'new' | 'outdated' | 'damaged' | 'emptied' | 'removed' | 'replaced';

/** What came of rebuilding a database. */
export interface Losses {
  eventsKept: number;
  /** Null if nothing tells how many were waiting. */
  eventsLost: number | null;
  /** What became of the records that could not be read. */
  records: 'kept' | 'from_backup' | 'lost';
  /** The keys of the line totals that were found, but damaged. */
  damagedTotals: string[];
}

const WHAT_HAPPENED: Partial<Record<RebuildReason, string>> = {
  emptied: 'was cut to 0 bytes',
  removed: 'was removed',
  replaced: 'was replaced by another file',
};
const MAX_NAMED_TOTALS = 10;

export class NewerFormatError extends Error {}

export function isCorruption(error: unknown): boolean {
  return /^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error));
}

/** SQLITE_ERROR is what a sound file gives when its tables are not those of its format. */
export function isUnreadable(error: unknown): boolean {
  return isCorruption(error) || codeOf(error) === 'SQLITE_ERROR';
}

export function isLossless({ eventsLost, records }: Losses): boolean {
  return eventsLost === 0 && records === 'kept';
}

export function diskFull(file: string): Trouble {
  return {
    kind: 'full',
    evidence: `The disk that holds ${file} is full.`,
    remedy: 'Free some space on it. Until then, new events may be kept in memory only, and a restart loses those.',
  };
}

export function rebuilt(file: string, reason: RebuildReason, losses: Losses, keptAs: string | null): Trouble {
  const { eventsKept, eventsLost, records, damagedTotals } = losses;
  const named = damagedTotals.length > 0 ? ` (including ${damagedTotals.slice(0, MAX_NAMED_TOTALS).join(', ')})` : '';
  const unreadable = `Unreadable line totals${named}, pauses and baselines`;
  const ofRecords = {
    kept: 'All line totals, pauses and baselines were kept.',
    from_backup: `${unreadable} were restored from ${backupFileOf(file)}, which after a kill may lack the last ${BACKUP_INTERVAL_S} s.`,
    lost: `${unreadable} were lost, and those totals start again from 0.`,
  };
  return {
    kind: 'corrupt',
    evidence:
      `The database ${file} ${WHAT_HAPPENED[reason] ?? 'was corrupt'}, and has been rebuilt. ` +
      `Waiting events: ${eventsKept} kept, ${eventsLost ?? 'an unknown number'} lost. ${ofRecords[records]}` +
      (keptAs ? ` The old file was set aside as ${keptAs}.` : ''),
    remedy: keptAs
      ? 'Look for disk errors in dmesg, and replace a failing card. Then move the old file away, or delete it.'
      : 'Find out what removes files from state_dir, and stop it.',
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
      remedy: 'Stop that program.',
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

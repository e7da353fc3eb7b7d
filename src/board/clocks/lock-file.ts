import { UserError } from '../../common/errors.js';
import { readProcess } from '../../common/subprocess/proc-stat.js';
import type { RecordFolder } from './record-folder.js';

const CLAIM_FILE = 'owner.json';

export const STOP_SERVICE = 'sudo systemctl stop steadyframe steadyframe-clocks';

interface Claim {
  pid: number;
  startTicks: number | undefined;
  command: string;
}

/** The command that has the clocks, or that had them when it was killed. */
export function lockFileOwner(records: RecordFolder): string | undefined {
  return records.read<Claim>(CLAIM_FILE)?.command;
}

/** Lets one command at a time change the clocks. The claim of a process that was killed counts for nothing. */
export async function withLockFile<T>(records: RecordFolder, command: string, work: () => Promise<T>): Promise<T> {
  records.prepare();
  const own: Claim = { pid: process.pid, startTicks: (await readProcess(process.pid))?.startTicks, command };
  while (!records.create(CLAIM_FILE, own)) {
    const other = records.read<Claim>(CLAIM_FILE);
    const holder = other && (await readProcess(other.pid));
    if (other && holder && holder.startTicks === other.startTicks) {
      throw new UserError(
        'clocks_failed',
        `\`steadyframe ${other.command}\` is running and has the clocks`,
        `stop it with \`sudo kill ${other.pid}\`, ` + `or, if it is the service, with \`${STOP_SERVICE}\``,
      );
    }
    // Another command may have cleared it and made its own claim meanwhile.
    if (records.read<Claim>(CLAIM_FILE)?.pid === other?.pid) records.remove(CLAIM_FILE);
  }
  try {
    return await work();
  } finally {
    records.remove(CLAIM_FILE);
  }
}

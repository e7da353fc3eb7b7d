import { access, constants } from 'node:fs/promises';
import { nearestFolder, readDisk } from '../../board/host.js';
import { isPlausibleTime } from '../../common/envelope.js';
import { runProgram } from '../../common/subprocess/programs.js';
import { Sysfs } from '../../common/sysfs.js';
import { parseSource } from '../../config/source.js';
import { type CheckContext, fail, NO_CONFIG, type Outcome, ownDaemon, pass, skip, stateDirOf, warn } from './check.js';

/** Room for a model and its engine, in addition to the outbox. */
const SPARE_MB = 256;
const FULL_MB = 8;
const TIMEDATECTL_TIMEOUT_MS = 5000;

export async function checkGroups({ settings, platform }: CheckContext): Promise<Outcome> {
  const hasUsb = Object.values(settings.cameras).some(({ source }) => parseSource(source).kind === 'usb');
  const needed = platform.kind === 'jetson' ? ['video', 'render'] : hasUsb ? ['video'] : [];
  if (needed.length === 0) return skip('no device here needs one');
  if (process.geteuid?.() === 0) return skip('root needs none');
  const table = (await new Sysfs(settings.platform.root).text('etc/group')) ?? '';
  const groups = table
    .split('\n')
    .map((line) => line.split(':'))
    .flatMap(([name = '', , id]) => (needed.includes(name) ? { name, id: Number(id) } : []));
  if (groups.length === 0) return skip(`this system has no group ${needed.join(' or ')}`);
  const missing = groups.filter(({ id }) => !process.getgroups?.().includes(id)).map(({ name }) => name);
  if (missing.length === 0) return pass(`this user is in ${groups.map(({ name }) => name).join(' and ')}`);
  return fail(
    `this user is not in ${missing.join(' or ')}`,
    `run \`sudo usermod -aG ${missing.join(',')} $USER\`, and log in again`,
  );
}

export async function checkDisk(context: CheckContext): Promise<Outcome> {
  const daemon = ownDaemon(context);
  if (!context.hasConfig && !daemon) return NO_CONFIG;
  const stateDir = stateDirOf(context);
  const isOtherUsers = daemon !== null && daemon.uid !== process.geteuid?.();
  let freeMb: number;
  try {
    if (!isOtherUsers) await access(await nearestFolder(stateDir), constants.W_OK);
    ({ freeMb } = await readDisk(stateDir));
  } catch (error) {
    if (isOtherUsers) return skip(`${stateDir} cannot be read by this user`);
    const { code } = error as NodeJS.ErrnoException;
    return fail(`${stateDir} cannot be written (${code})`, 'set state_dir to a folder that this user may write');
  }
  const wantedMb = context.settings.outbox.max_mb + SPARE_MB;
  const detail = `${freeMb} MB free for ${stateDir}`;
  if (freeMb >= wantedMb) return pass(detail);
  return (freeMb < FULL_MB ? fail : warn)(detail, `make ${wantedMb} MB free, or move state_dir to another disk`);
}

export async function checkTime({ env }: Pick<CheckContext, 'env'>, epochMs = Date.now()): Promise<Outcome> {
  const now = new Date(epochMs).toISOString().replace(/\.\d+/, '');
  const fix = 'run `sudo timedatectl set-ntp true`, and let this device reach a time server';
  if (!isPlausibleTime(epochMs)) return fail(`the clock is not set: it says ${now}`, fix);
  const query = ['timedatectl', 'show', '--property=NTPSynchronized', '--value'];
  const answer = (await runProgram(query, env, TIMEDATECTL_TIMEOUT_MS)).output.trim();
  if (answer === 'no') return warn(`${now}, not synchronised, so the times in messages may drift`, fix);
  return pass(answer === 'yes' ? `${now}, synchronised` : `${now} is plausible; whether it is synchronised is unknown`);
}

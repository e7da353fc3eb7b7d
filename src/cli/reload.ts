import { realpath } from 'node:fs/promises';
import type { Command } from 'commander';
import { UserError } from '../common/errors.js';
import { printable } from '../common/text.js';
import { describeChanges } from '../config/changes.js';
import { ConfigError } from '../config/faults.js';
import { loadSettingsOrDefaults } from '../config/load.js';
import { privateFolderIn, searchedFolders } from '../outputs/status-socket/address.js';
import { callDaemon } from '../outputs/status-socket/client.js';
import { type ConfigFlags, withConfigFlag } from './context.js';

interface ReloadFlags extends ConfigFlags {
  quiet?: boolean;
}

/** A new model may have to be downloaded and loaded. */
const RELOAD_TIMEOUT_MS = 600_000;

const resolveLinks = (file: string): Promise<string> => realpath(file).catch(() => file);

/** The private socket folder of the daemon that reads `config`, or of the first daemon found if no config is named. */
async function findPrivateFolder(config: string | undefined): Promise<string> {
  const { env } = process;
  const { settings, fault } = loadSettingsOrDefaults({ file: config, env, needsCameras: false });
  // It is the daemon that rejects a bad config, so the file's valid keys must still be enough to find the daemon.
  const folders = searchedFolders((fault instanceof ConfigError && fault.validSettings) || settings, env);
  let inaccessibleUid: number | null = null;
  for (const folder of folders) {
    const file = await callDaemon(privateFolderIn(folder), 'config_file');
    if (file === null) inaccessibleUid ??= (await callDaemon(folder, 'status'))?.uid ?? null;
    else if (config === undefined || (await resolveLinks(file)) === (await resolveLinks(config)))
      return privateFolderIn(folder);
  }
  if (inaccessibleUid !== null && ![0, inaccessibleUid].includes(process.geteuid?.() ?? 0)) {
    throw new UserError(
      'failed',
      "only root and the daemon's own user may reload it",
      'run `sudo systemctl reload steadyframe`',
    );
  }
  const cause = `no daemon${config === undefined ? '' : ` that reads ${config}`} was found in ${folders.join(' or ')}`;
  const fix = 'if it was started by hand, run this as its user and with its --config, or send it SIGHUP';
  throw fault && config !== undefined
    ? new UserError(fault.code, `${fault.message}\n${cause}`, fix)
    : new UserError('failed', cause, fix);
}

async function reload({ config, quiet }: ReloadFlags): Promise<void> {
  const outcome = await callDaemon(await findPrivateFolder(config), 'reload', RELOAD_TIMEOUT_MS);
  if (!outcome) throw new UserError('failed', 'the daemon has stopped', 'it reads the config when it is started again');
  if (!outcome.ok) {
    const lines = ['not reloaded; the old settings stay', ...outcome.faults.map(printable)];
    throw new UserError(outcome.code, lines.join('\n'));
  }
  if (quiet) return;
  console.log(['Reloaded:', ...describeChanges(outcome.changes).map(({ text }) => `  ${printable(text)}`)].join('\n'));
}

export function addReloadCommand(program: Command): void {
  withConfigFlag(program.command('reload'))
    .description('make the running daemon apply its edited config, and wait for the outcome')
    .option('--quiet', 'print only a failure')
    .action(reload);
}

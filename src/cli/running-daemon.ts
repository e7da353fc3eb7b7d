import { STOP_SERVICE } from '../board/clocks/lock-file.js';
import { UserError } from '../common/errors.js';
import { runProgram } from '../common/subprocess/programs.js';
import type { Settings } from '../config/settings.js';
import { searchedFolders } from '../outputs/status-socket/address.js';
import { findDaemon } from '../outputs/status-socket/client.js';

const UNITS = ['steadyframe.service', 'steadyframe-clocks.service'];
/** The exit status of `is-active` denies a unit that is starting, stopping, or waiting to restart. */
const RUNNING = /^(?:active|reloading|activating|deactivating)$/m;

/** For a measurement that needs the GPU and the clocks to itself. */
export async function refuseBesideDaemon(
  measurement: string,
  settings: Settings,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const spoils = `is running, and would spoil ${measurement}; stop it with`;
  for (const unit of UNITS) {
    const { output } = await runProgram(['systemctl', 'is-active', unit], env);
    if (RUNNING.test(output)) throw new UserError('failed', `${unit} ${spoils} \`${STOP_SERVICE}\``);
  }
  const daemon = await findDaemon(searchedFolders(settings, env));
  if (daemon) {
    throw new UserError(
      'failed',
      `a daemon ${spoils} \`sudo kill ${daemon.pid}\`, or, if it is the service, with \`${STOP_SERVICE}\``,
    );
  }
}

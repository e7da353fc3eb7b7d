import { STOP_SERVICE } from '../board/clocks/lock-file.js';
import { UserError } from '../common/errors.js';
import { runProgram } from '../common/subprocess/programs.js';
import type { Settings } from '../config/settings.js';
import { searchedFolders } from '../outputs/status-socket/address.js';
import { findDaemon } from '../outputs/status-socket/client.js';

const UNITS = ['steadyframe.service', 'steadyframe-clocks.service'];
/** The output of `is-active` is read, because its exit status is non-zero for a unit that is starting or stopping. */
const RUNNING = /^(?:active|reloading|activating|deactivating)$/m;

/** Throws if a daemon is running, for a measurement that needs the GPU and the clocks to itself. */
export async function requireNoDaemon(measurement: string, settings: Settings, env: NodeJS.ProcessEnv): Promise<void> {
  const running = (name: string, stop: string): UserError =>
    new UserError('failed', `${name} is running, and would spoil ${measurement}`, `stop it with ${stop}`);
  for (const unit of UNITS) {
    const { output } = await runProgram(['systemctl', 'is-active', unit], env);
    if (RUNNING.test(output)) throw running(unit, `\`${STOP_SERVICE}\``);
  }
  const daemon = await findDaemon(searchedFolders(settings, env));
  if (daemon)
    throw running('a daemon', `\`sudo kill ${daemon.pid}\`, or, if it is the service, with \`${STOP_SERVICE}\``);
}

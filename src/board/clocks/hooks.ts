import { UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { runProgram } from '../../common/subprocess/programs.js';
import { type ClockSettings, HOOK_NAMES, type HookName } from '../../config/settings.js';
import { findWritableByOthers } from './root-only.js';

type Hooks = ClockSettings['hooks'];

/** Hooks run as root, so anyone who could set one would gain root access. */
export function refuseUntrustedHooks(hooks: Hooks, configFile: string, env: NodeJS.ProcessEnv): void {
  if (HOOK_NAMES.every((name) => hooks[name] === null)) return;
  const variable = Object.keys(env).find(
    (name) => env[name] && /^STEADYFRAME_CLOCKS__HOOKS__(?:BEFORE|AFTER)_/i.test(name),
  );
  if (variable) throw new UserError('bad_config', `${variable}: hooks are taken only from the config file`, 'unset it');
  const writable = findWritableByOthers(configFile);
  if (!writable) return;
  throw new UserError(
    'bad_config',
    `clocks.hooks run as root, but users other than root can write ${writable}`,
    `move the config to /etc/steadyframe, or run \`sudo chown root ${writable} && sudo chmod go-w ${writable}\``,
  );
}

/** A hook that fails is reported, and never prevents the clocks from being locked or restored. */
export async function runHook(hooks: Hooks, name: HookName, env: NodeJS.ProcessEnv, log: Log): Promise<void> {
  const command = hooks[name];
  if (!command) return;
  const { failure } = await runProgram(command, env, hooks.timeout_s * 1000);
  if (failure) log.warn(`clocks.hooks.${name}: ${command[0]} ${failure}`);
}

import type { Platform } from '../../board/platform.js';
import { causeAndFix } from '../../common/errors.js';
import type { Settings } from '../../config/settings.js';
import type { DaemonStatus } from '../../outputs/status-socket/protocol.js';

/** `warn`: it works, but not as well as it could. `skip`: it does not apply, or cannot be told. */
export type Result = 'pass' | 'warn' | 'fail' | 'skip';

export interface Outcome {
  result: Result;
  detail: string;
  /** Set for `warn` and `fail`. */
  fix: string | null;
}

export interface Check extends Outcome {
  name: string;
}

/** What the checks start from. */
export interface Subject {
  /** The defaults, unless `hasConfig`. */
  settings: Settings;
  hasConfig: boolean;
  configFile: string;
  platform: Platform;
  daemon: DaemonStatus | null;
  /** A daemon is there but does not say what it has open. */
  isDaemonStuck: boolean;
  env: NodeJS.ProcessEnv;
}

export const pass = (detail: string): Outcome => ({ result: 'pass', detail, fix: null });
export const skip = (detail: string): Outcome => ({ result: 'skip', detail, fix: null });
export const warn = (detail: string, fix: string): Outcome => ({ result: 'warn', detail, fix });
export const fail = (detail: string, fix: string): Outcome => ({ result: 'fail', detail, fix });

export const NO_CONFIG = skip('the config is not usable');
export const NOT_A_JETSON = skip('not a Jetson');

export function failWith(message: string, otherwise: string): Outcome {
  return fail(...causeAndFix(message, otherwise));
}

/** The running daemon, if it is the device that the config describes. */
export function ownDaemon({ daemon, hasConfig, settings }: Subject): DaemonStatus | null {
  return !hasConfig || daemon?.device === settings.device_id ? daemon : null;
}

/** The default depends on the user, so the daemon's own is the one that counts. */
export function stateDirOf(subject: Subject): string {
  return ownDaemon(subject)?.state_dir ?? subject.settings.state_dir;
}

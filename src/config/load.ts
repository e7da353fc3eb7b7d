import { statSync } from 'node:fs';
import { hostname } from 'node:os';
import { UserError } from '../common/errors.js';
import { readAccess } from './broker-access.js';
import { readConfigFile } from './config-file.js';
import { findConflicts } from './conflicts.js';
import { rawFromEnvironment } from './environment.js';
import { errorFor, type Fault } from './faults.js';
import { defaultDeviceId, defaultStateDir } from './host-defaults.js';
import { readToken } from './http-token.js';
import { installerLogin } from './installer-login.js';
import { rawFromFlags, type SettingsOverrides } from './overrides.js';
import type { RawConfig } from './raw-config.js';
import { Resolver } from './resolver.js';
import { SCHEMA } from './schema.js';
import type { Settings } from './settings.js';

export type { SettingsOverrides };

export const DEFAULT_CONFIG_FILE = '/etc/steadyframe/config.yaml';

export interface DefaultOptions {
  env: NodeJS.ProcessEnv;
  overrides?: SettingsOverrides;
}

export interface LoadOptions extends DefaultOptions {
  file?: string;
  needsCameras: boolean;
}

/** The result means nothing unless `faults` stays empty. */
function resolveSettings(
  fromFile: RawConfig | null,
  { env, overrides = {} }: DefaultOptions,
  faults: Fault[],
): Settings {
  const resolver = new Resolver(env.HOME || undefined, faults);
  const layers = [...(fromFile ? [fromFile] : []), ...rawFromEnvironment(env), ...rawFromFlags(overrides)];
  const settings = resolver.resolveSection(SCHEMA, layers, []) as unknown as Settings;
  // A key at fault keeps its default, which would seem to conflict with its neighbours.
  const sectionsAtFault = new Set(faults.map(({ path }) => path[0]));
  const conflicts = findConflicts(settings, (path) => resolver.originOf(path));
  faults.push(...conflicts.filter(({ path }) => !sectionsAtFault.has(path[0])));
  if (settings.device_id === 'auto') settings.device_id = defaultDeviceId(hostname(), settings.platform.root);
  if (settings.state_dir === 'auto') settings.state_dir = defaultStateDir(env);
  return settings;
}

/** Unlike existsSync, does not take a file in a folder that this user may not enter for a missing one. */
function isMissing(file: string): boolean {
  try {
    return statSync(file, { throwIfNoEntry: false }) === undefined;
  } catch {
    return false;
  }
}

function noCamerasFault(file: string, fromFile: RawConfig | null): Fault {
  if (!fromFile) {
    const problem = 'there is no such file; create it, name another with --config FILE, or try `steadyframe demo`';
    return { origin: { kind: 'file', file }, path: [], problem };
  }
  const { origin } = (fromFile.value instanceof Map && fromFile.value.get('cameras')) || fromFile;
  return {
    origin,
    path: ['cameras'],
    problem: 'there are none; add one, as in "cameras: { gate: { source: test:// } }"',
  };
}

/** The file that loadSettings reads, if it is there. */
export function configFileOf(flag: string | undefined, env: NodeJS.ProcessEnv): string {
  return flag ?? (env.STEADYFRAME_CONFIG || DEFAULT_CONFIG_FILE);
}

/** The defaults, then the file, then the environment, then the flags. Throws a UserError that lists every fault. */
export function loadSettings(options: LoadOptions): Settings {
  const namedFile = options.file ?? (options.env.STEADYFRAME_CONFIG || undefined);
  const file = namedFile ?? DEFAULT_CONFIG_FILE;
  const faults: Fault[] = [];
  const hasFile = namedFile !== undefined || !isMissing(file);
  const fromFile = hasFile ? readConfigFile(file, faults) : null;
  // Without the file's keys, sound variables that build on them would be reported too.
  if (hasFile && !fromFile) throw errorFor(faults);

  const settings = resolveSettings(fromFile, options, faults);
  const camerasAtFault = faults.some(({ path }) => path.length === 0 || /^camera/i.test(path[0] ?? ''));
  if (options.needsCameras && Object.keys(settings.cameras).length === 0 && !camerasAtFault) {
    faults.push(noCamerasFault(file, fromFile));
  }
  if (faults.length > 0) throw errorFor(faults, settings);
  Object.assign(settings.mqtt, installerLogin(settings.mqtt, file));
  return settings;
}

/** As loadSettings, but reads no file and needs no cameras. */
export function defaultSettings(options: DefaultOptions): Settings {
  const faults: Fault[] = [];
  const settings = resolveSettings(null, options, faults);
  if (faults.length > 0) throw errorFor(faults);
  return settings;
}

export interface SettingsOrDefaults {
  settings: Settings;
  /** With a fault, `settings` are the defaults, under the environment if that is sound. */
  fault: UserError | null;
}

/** For the commands that must work when the config does not. Bad flags still throw. */
export function loadSettingsOrDefaults(options: LoadOptions): SettingsOrDefaults {
  const { env } = options;
  try {
    return { settings: loadSettings(options), fault: null };
  } catch (fault) {
    if (!(fault instanceof UserError) || fault.code !== 'bad_config') throw fault;
    try {
      return { settings: defaultSettings({ env }), fault };
    } catch {
      const others = Object.entries(env).filter(([name]) => !name.startsWith('STEADYFRAME_'));
      return { settings: defaultSettings({ env: Object.fromEntries(others) }), fault };
    }
  }
}

/** Also reads the password, TLS and token files, which are part of the config. */
export function checkConfig(file: string | undefined, env: NodeJS.ProcessEnv): Settings {
  const settings = loadSettings({ file, env, needsCameras: true });
  readAccess(settings.mqtt);
  readToken(settings.http);
  return settings;
}

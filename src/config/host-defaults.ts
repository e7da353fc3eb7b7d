import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { MAX_NAME_LENGTH } from './topic-names.js';

const SERIAL_DIGITS = 6;

function serialSuffix(platformRoot: string): string {
  try {
    const serial = readFileSync(join(platformRoot, 'proc/device-tree/serial-number'), 'utf8');
    return serial.replace(/[^A-Za-z0-9]/g, '').slice(-SERIAL_DIGITS);
  } catch {
    // Only boards with a device tree have one.
    return '';
  }
}

/** Boards flashed from one image share a host name, so the serial number tells them apart. */
export function defaultDeviceId(hostName: string, platformRoot: string): string {
  const serial = serialSuffix(platformRoot);
  const suffix = serial === '' ? '' : `-${serial}`;
  const name = hostName.replace(/[^A-Za-z0-9_.-]+/g, '-').replace(/^[_.-]+|-$/g, '') || 'device';
  return name.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
}

export function defaultStateDir(env: NodeJS.ProcessEnv): string {
  const fromSystemd = env.STATE_DIRECTORY?.split(':')[0];
  if (fromSystemd && isAbsolute(fromSystemd)) return fromSystemd;
  // The XDG specification says to ignore a relative path.
  if (env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME)) return join(env.XDG_STATE_HOME, 'steadyframe');
  return join(env.HOME || homedir(), '.local/state/steadyframe');
}

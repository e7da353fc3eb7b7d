import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import { firstLine, messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import type { Redactor } from '../../common/log/redactor.js';
import { BUILD_COMMAND, packagePath } from '../../common/package.js';
import { printable } from '../../common/text.js';
import { monotonicMs } from '../../common/time.js';

/** systemd ignores a message of more than 4096 bytes, and a UTF-16 code unit takes up to three bytes. */
export const MAX_STATUS_LENGTH = 1000;
const FEEDS_PER_TIMEOUT = 6;

interface NotifyAddon {
  /** Returns 0 or an errno. */
  sendDatagram(address: Buffer, message: Buffer): number;
}

export function loadNotifyAddon(): NotifyAddon {
  try {
    return createRequire(import.meta.url)(packagePath('build/Release/steadyframe_notify.node'));
  } catch (error) {
    const reason = firstLine(error);
    throw new UserError('failed', `the addon that talks to systemd does not load (${reason})`, `run ${BUILD_COMMAND}`);
  }
}

/** Returns null unless systemd is listening. Removes its variables from `env`, so that no child inherits them. */
export function connectToSystemd(env: NodeJS.ProcessEnv, log: Log, redactor: Redactor): Notifier | null {
  const { NOTIFY_SOCKET, WATCHDOG_USEC, WATCHDOG_PID } = env;
  for (const name of ['NOTIFY_SOCKET', 'WATCHDOG_USEC', 'WATCHDOG_PID']) delete env[name];
  if (!NOTIFY_SOCKET) return null;
  const isWatched = Number(WATCHDOG_USEC) > 0 && (!WATCHDOG_PID || Number(WATCHDOG_PID) === process.pid);
  return new Notifier(NOTIFY_SOCKET, log, redactor, isWatched ? Number(WATCHDOG_USEC) / 1000 : null);
}

/** The sd_notify protocol. Fields that could not be sent are sent again with the next message. */
export class Notifier {
  private readonly addon = loadNotifyAddon();
  private readonly address: Buffer;
  private unsent: Record<string, string> = {};
  private lastStatus: string | null = null;
  private fedAtMs = Number.NEGATIVE_INFINITY;

  /** `socket` is a path, or `@` and an abstract name. `watchdogMs` is null when there is no watchdog. */
  constructor(
    private readonly socket: string,
    private readonly log: Log,
    private readonly redactor: Redactor,
    private readonly watchdogMs: number | null,
  ) {
    this.address = Buffer.from(socket.replace(/^@/, '\0'));
  }

  ready(): void {
    this.send({ READY: '1' });
  }

  feedWatchdog(): void {
    if (this.watchdogMs === null || monotonicMs() - this.fedAtMs < this.watchdogMs / FEEDS_PER_TIMEOUT) return;
    this.fedAtMs = monotonicMs();
    this.send({ WATCHDOG: '1' });
  }

  /** The installer looks for the word `Stopped`. */
  stopping(error?: unknown): void {
    this.status(error === undefined ? 'Stopping' : `Stopped: ${messageOf(error)}`);
    this.send({ STOPPING: '1' });
  }

  status(text: string): void {
    if (text === this.lastStatus) return;
    this.lastStatus = text;
    // A line break would start another field.
    this.send({ STATUS: printable(this.redactor.redact(text)).slice(0, MAX_STATUS_LENGTH) });
  }

  private send(fields: Record<string, string>): void {
    Object.assign(this.unsent, fields);
    const lines = Object.entries(this.unsent).map(([name, value]) => `${name}=${value}`);
    const errno = this.addon.sendDatagram(this.address, Buffer.from(lines.join('\n')));
    if (errno === 0) this.unsent = {};
    else this.log.warn(`systemd cannot be reached at ${this.socket} (${getSystemErrorName(-errno)}); trying again`);
  }
}

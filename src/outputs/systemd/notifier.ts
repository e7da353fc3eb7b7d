import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import { firstLine, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { BUILD_COMMAND, packagePath } from '../../common/package.js';
import { printable } from '../../common/text.js';

/** systemd ignores a message of more than 4096 bytes, and a character takes up to three. */
export const MAX_STATUS_LENGTH = 1000;

interface NotifyAddon {
  /** Gives 0 or an errno. */
  sendDatagram(address: Buffer, message: Buffer): number;
}

export function loadNotifyAddon(): NotifyAddon {
  try {
    return createRequire(import.meta.url)(packagePath('build/Release/steadyframe_notify.node'));
  } catch (error) {
    const reason = firstLine(error);
    throw new UserError(
      'bad_request',
      `the addon that talks to systemd does not load (${reason})`,
      `run ${BUILD_COMMAND}`,
    );
  }
}

/** The sd_notify protocol. What systemd could not take goes again with the next message. */
export class Notifier {
  private readonly addon = loadNotifyAddon();
  private readonly address: Buffer;
  private unsent: Record<string, string> = {};
  private lastStatus: string | null = null;

  /** `socket` is a path, or `@` and an abstract name. */
  constructor(
    private readonly socket: string,
    private readonly log: Log,
  ) {
    this.address = Buffer.from(socket.replace(/^@/, '\0'));
  }

  ready(): void {
    this.send({ READY: '1' });
  }

  alive(): void {
    this.send({ WATCHDOG: '1' });
  }

  stopping(): void {
    this.send({ STOPPING: '1' });
  }

  status(text: string): void {
    if (text === this.lastStatus) return;
    this.lastStatus = text;
    // A line break would start another field.
    this.send({ STATUS: printable(text).slice(0, MAX_STATUS_LENGTH) });
  }

  private send(fields: Record<string, string>): void {
    Object.assign(this.unsent, fields);
    const lines = Object.entries(this.unsent).map(([name, value]) => `${name}=${value}`);
    const errno = this.addon.sendDatagram(this.address, Buffer.from(lines.join('\n')));
    if (errno === 0) this.unsent = {};
    else this.log.warn(`systemd cannot be reached at ${this.socket} (${getSystemErrorName(-errno)}); trying again`);
  }
}

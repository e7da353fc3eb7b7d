import { messageOf } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import type { Redactor } from '../../common/log/redactor.js';
import { monotonicMs } from '../../common/time.js';
import type { OutputContext } from '../context.js';
import { Notifier } from './notifier.js';
import { type Standing, statusLine } from './status-line.js';

const FEEDS_PER_TIMEOUT = 6;

/** What the daemon tells the systemd that started it. It has no timer: only a finished check feeds the watchdog. */
export class Systemd {
  private fedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly notifier: Notifier,
    private readonly watchdogMs: number | null,
    private readonly redactor: Redactor,
  ) {}

  ready(): void {
    this.notifier.ready();
  }

  /** From now on, each check of the vision process updates the status line and feeds the watchdog. */
  follow({ bus, health }: OutputContext): void {
    bus.on('supervised', (supervision) => {
      const { cameras, engine, mqtt, config } = health();
      const states = Object.values(cameras).map(({ state }) => state);
      this.checked({ supervision, cameras: states, engine, brokerConnected: mqtt.connected, config });
    });
  }

  checked(standing: Standing): void {
    this.notifier.status(this.redactor.redact(statusLine(standing)));
    if (this.watchdogMs === null || monotonicMs() - this.fedAtMs < this.watchdogMs / FEEDS_PER_TIMEOUT) return;
    this.fedAtMs = monotonicMs();
    this.notifier.alive();
  }

  stopping(error?: unknown): void {
    this.notifier.status(error === undefined ? 'Stopping' : `Stopped: ${this.redactor.redact(messageOf(error))}`);
    this.notifier.stopping();
  }
}

/** Null unless systemd listens. Its variables are taken out of `env`, so that no child inherits them. */
export function connectToSystemd(env: NodeJS.ProcessEnv, log: Log, redactor: Redactor): Systemd | null {
  const { NOTIFY_SOCKET, WATCHDOG_USEC, WATCHDOG_PID } = env;
  for (const name of ['NOTIFY_SOCKET', 'WATCHDOG_USEC', 'WATCHDOG_PID']) delete env[name];
  if (!NOTIFY_SOCKET) return null;
  const isWatched = Number(WATCHDOG_USEC) > 0 && (!WATCHDOG_PID || Number(WATCHDOG_PID) === process.pid);
  return new Systemd(new Notifier(NOTIFY_SOCKET, log), isWatched ? Number(WATCHDOG_USEC) / 1000 : null, redactor);
}

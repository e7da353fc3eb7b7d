import { Backoff } from '../backoff.js';
import { monotonicMs } from '../clock.js';
import { UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import type { FromVision, ToVision, VisionSetup } from '../vision/protocol.js';
import { type VisionExit, VisionProcess } from './vision-process.js';

export interface SupervisorOptions {
  /** Asked at each start. */
  setup(): VisionSetup;
  log: Log;
  redact(text: string): string;
  onMessage(message: FromVision): void;
  onDown(reason: string): void;
  /** The model has never loaded and another try would not help. */
  onFatal(error: UserError): void;
}

const FIRST_RESTART_MS = 250;
const LONGEST_RESTART_MS = 30_000;
const STEADY_AFTER_MS = 30_000;

/** Keeps a vision process running. A new one starts only when the last has gone, so they never pile up. */
export class Supervisor {
  private process: VisionProcess | null = null;
  private readonly backoff = new Backoff(FIRST_RESTART_MS, LONGEST_RESTART_MS);
  private timer: NodeJS.Timeout | undefined;
  private readySinceMs: number | null = null;
  private everReady = false;
  private stopped = false;
  private restarts = 0;
  private lastFailure: string | null = null;

  constructor(private readonly options: SupervisorOptions) {}

  start(): void {
    if (this.stopped) return;
    this.readySinceMs = null;
    this.process = new VisionProcess({
      setup: this.options.setup(),
      log: this.options.log,
      onMessage: (message) => {
        if (message.type === 'ready') {
          this.readySinceMs = monotonicMs();
          this.everReady = true;
        }
        this.options.onMessage(message);
      },
      onDown: (exit) => this.onDown(exit),
    });
  }

  send(message: ToVision): void {
    this.process?.send(message);
  }

  report(): { pid: number | null; restarts: number; last_failure: string | null } {
    return { pid: this.process?.pid ?? null, restarts: this.restarts, last_failure: this.lastFailure };
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.process?.stop();
  }

  private onDown({ reason, exitCode }: VisionExit): void {
    if (exitCode !== null && !this.everReady) {
      this.options.onFatal(new UserError(reason, exitCode));
      return;
    }
    if (this.readySinceMs !== null && monotonicMs() - this.readySinceMs > STEADY_AFTER_MS) this.backoff.reset();
    const delayMs = this.backoff.nextDelayMs();
    const last = this.process;
    this.process = null;
    this.restarts++;
    this.lastFailure = this.options.redact(exitCode === null ? `the vision process ${reason}` : reason);
    this.options.log.error(`${this.lastFailure}; starting another in ${delayMs / 1000} s`);
    this.options.onDown(this.lastFailure);
    this.timer = setTimeout(() => void last?.exited.then(() => this.start()), delayMs);
  }
}

import { Backoff } from '../backoff.js';
import { monotonicMs } from '../clock.js';
import { EXIT_BAD_CONFIG, EXIT_FAILURE, messageOf, UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import type { Supervision } from '../service/status-line.js';
import {
  type FromVision,
  HEARTBEAT_MS,
  NO_RESTRAINT,
  type Restraint,
  type ToVision,
  type VisionSetup,
} from '../vision/protocol.js';
import { VisionProcess } from './vision-process.js';

export interface SupervisorOptions {
  /** Asked at each start. It may have to download the model. */
  setup(signal: AbortSignal): Promise<VisionSetup>;
  /** Nobody watches, and at boot the network, a disk or the GPU may be late: only a bad config is fatal. */
  unattended: boolean;
  log: Log;
  redact(text: string): string;
  onMessage(message: FromVision): void;
  onDown(reason: string): void;
  /** The vision process has been checked, or is known to be awaited. */
  onChecked(supervision: Supervision): void;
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
  private supervision: Supervision = { phase: 'fetching' };
  private loop: NodeJS.Timeout | undefined;
  private readonly stopping = new AbortController();
  private restraint = NO_RESTRAINT;
  private restarts = 0;
  private lastFailure: string | null = null;

  constructor(private readonly options: SupervisorOptions) {}

  start(): void {
    this.loop = setInterval(() => this.check(), HEARTBEAT_MS);
    this.launch();
  }

  send(message: ToVision): void {
    this.process?.send(message);
  }

  /** Holds for every later process too. */
  restrain(restraint: Restraint): void {
    this.restraint = restraint;
    this.send({ type: 'restrain', restraint });
  }

  /** The model must not go on as it runs now. */
  abandon(error: UserError): void {
    if (this.options.unattended) this.process?.giveUp(error.message, error.exitCode);
    else this.options.onFatal(error);
  }

  report(): { pid: number | null; restarts: number; last_failure: string | null } {
    return { pid: this.process?.pid ?? null, restarts: this.restarts, last_failure: this.lastFailure };
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    clearInterval(this.loop);
    clearTimeout(this.timer);
    await this.process?.stop();
  }

  private check(): void {
    this.process?.check();
    this.options.onChecked(this.supervision);
  }

  private launch(): void {
    const { signal } = this.stopping;
    if (signal.aborted) return;
    this.readySinceMs = null;
    void this.options.setup(signal).then(
      (setup) => signal.aborted || this.spawn(setup),
      (error) => signal.aborted || this.retry('no_model', messageOf(error), EXIT_FAILURE),
    );
  }

  private spawn(setup: VisionSetup): void {
    if (this.supervision.phase !== 'failing') this.supervision = { phase: 'loading' };
    this.process = new VisionProcess({
      setup,
      log: this.options.log,
      onMessage: (message) => {
        if (message.type === 'ready') {
          this.readySinceMs = monotonicMs();
          this.everReady = true;
          this.supervision = { phase: 'running', model: message.model.name, backend: message.backend };
        }
        this.options.onMessage(message);
      },
      onUnkillable: (report) => {
        this.lastFailure = report;
        this.supervision = { phase: 'failing', reason: report };
        this.options.log.error(report);
      },
      onDown: ({ reason, exitCode }) =>
        this.retry('failing', exitCode === null ? `the vision process ${reason}` : reason, exitCode),
    });
    this.restrain(this.restraint);
  }

  private retry(phase: 'no_model' | 'failing', reason: string, exitCode: number | null): void {
    if (exitCode !== null && !this.everReady && (exitCode === EXIT_BAD_CONFIG || !this.options.unattended)) {
      this.options.onFatal(new UserError(reason, exitCode));
      return;
    }
    if (this.readySinceMs !== null && monotonicMs() - this.readySinceMs > STEADY_AFTER_MS) this.backoff.reset();
    const delayMs = this.backoff.nextDelayMs();
    const last = this.process;
    this.process = null;
    if (last) this.restarts++;
    this.lastFailure = this.options.redact(reason);
    this.supervision = { phase, reason: this.lastFailure };
    this.options.log.error(`${this.lastFailure}; ${last ? 'starting another' : 'trying again'} in ${delayMs / 1000} s`);
    this.options.onDown(this.lastFailure);
    this.timer = setTimeout(() => void Promise.resolve(last?.exited).then(() => this.launch()), delayMs);
  }
}

import { Backoff } from '../../common/backoff.js';
import { describeProblem, type Problem, problemOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { monotonicMs } from '../../common/time.js';
import type { Supervision } from '../../common/types/health.js';
import type { FailedPart, RateLimits, ToVision, VisionEvents, VisionReady, VisionSetup } from '../protocol.js';
import { HEARTBEAT_MS, NO_RATE_LIMITS } from '../protocol.js';
import { type VisionExit, VisionProcess } from './vision-process.js';

/** Provides the model and settings for each vision process. */
export interface VisionSource {
  /** Called at each start. It may have to download the model. */
  setup(signal: AbortSignal): Promise<VisionSetup>;
  /** Throws if the settings name a class that is not among the model's labels. */
  checkLabels(labels: string[]): void;
}

export interface SupervisorOptions {
  /** True under systemd. At boot the network, a disk or the GPU may be late, so only a bad config is fatal. */
  unattended: boolean;
  log: Log;
  redact(text: string): string;
  events: VisionEvents;
  /** Called after each check for a hang, and also while there is no process to check. */
  onChecked(supervision: Supervision): void;
  /** The model has never loaded and a retry would not help. */
  onFatal(error: UserError): void;
}

/** The process that a reload has started to replace the current one, until it is ready or has failed. */
interface Standby {
  process: VisionProcess;
  onLoaded(): void;
  end(failure?: unknown): void;
}

const MIN_RESTART_MS = 250;
const MAX_RESTART_MS = 30_000;
const STABLE_AFTER_MS = 30_000;

/** Keeps a vision process running. After a failure a new one starts only when the previous one has exited. */
export class Supervisor {
  private process: VisionProcess | null = null;
  private readonly backoff = new Backoff(MIN_RESTART_MS, MAX_RESTART_MS);
  private restartTimer: NodeJS.Timeout | undefined;
  private readySinceMs: number | null = null;
  private everReady = false;
  private supervision: Supervision = { phase: 'fetching' };
  private checkTimer: NodeJS.Timeout | undefined;
  /** Aborts the launches that began with earlier settings. */
  private launches = new AbortController();
  private standby: Standby | null = null;
  private stopping: Promise<unknown> = Promise.resolve();
  private rateLimits = NO_RATE_LIMITS;
  private restarts = 0;
  private lastFailure: string | null = null;
  private source: VisionSource | null = null;

  constructor(private readonly options: SupervisorOptions) {
    options.events.on('loaded', () => this.standby && this.handOver(this.standby));
    options.events.on('ready', (ready) => this.onReady(ready));
  }

  start(source: VisionSource): void {
    this.source = source;
    this.checkTimer = setInterval(() => this.check(), HEARTBEAT_MS);
    this.launch(this.launches.signal);
  }

  send(message: ToVision): void {
    this.process?.send(message);
  }

  /** The limits also apply to every later process. */
  setRateLimits(limits: RateLimits): void {
    this.rateLimits = limits;
    this.send({ type: 'rate_limits', limits });
  }

  /** Ends a model that must not keep running. Under systemd it is retried, and otherwise the daemon stops. */
  abandon(error: UserError): void {
    if (this.options.unattended) this.process?.fail(error);
    else this.options.onFatal(error);
  }

  /**
   * Loads a model in a second process while the current one keeps working. If it does not load, this rejects and nothing
   * has changed. Otherwise `onLoaded` is called, and from then on `send` reaches the new process, which opens the
   * cameras once the old one has closed them.
   */
  async replace(source: VisionSource, signal: AbortSignal, onLoaded: () => void): Promise<void> {
    const setup = await source.setup(signal);
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const process = this.create({ ...setup, standBy: true }, source);
      const abandon = (): void => end(signal.reason);
      const end = (failure?: unknown): void => {
        signal.removeEventListener('abort', abandon);
        this.standby = null;
        if (process === this.process) {
          resolve();
        } else {
          void this.stopProcess(process);
          reject(failure);
        }
      };
      signal.addEventListener('abort', abandon);
      this.standby = { process, onLoaded, end };
    });
  }

  report(): { pid: number | null; restarts: number; last_failure: string | null } {
    return { pid: this.process?.pid ?? null, restarts: this.restarts, last_failure: this.lastFailure };
  }

  async stop(): Promise<void> {
    clearInterval(this.checkTimer);
    this.cancelLaunches();
    await Promise.all([this.process?.stop(), this.stopping]);
  }

  private check(): void {
    for (const process of new Set([this.process, this.standby?.process])) process?.check();
    this.options.onChecked(this.supervision);
  }

  private cancelLaunches(): void {
    this.launches.abort();
    clearTimeout(this.restartTimer);
  }

  private launch(signal: AbortSignal): void {
    const { source } = this;
    if (signal.aborted || !source) return;
    this.readySinceMs = null;
    void source.setup(signal).then(
      (setup) => signal.aborted || this.spawn(setup, source),
      (error) => signal.aborted || this.retry('no_model', { ...problemOf(error), code: 'bad_model' }),
    );
  }

  private spawn(setup: VisionSetup, source: VisionSource): void {
    if (this.supervision.phase !== 'failing') this.supervision = { phase: 'loading' };
    this.process = this.create(setup, source);
    this.setRateLimits(this.rateLimits);
  }

  private create(setup: VisionSetup, { checkLabels }: VisionSource): VisionProcess {
    const process: VisionProcess = new VisionProcess({
      setup,
      log: this.options.log,
      events: this.options.events,
      checkLabels,
      onDown: (exit) => this.onDown(process, exit),
      onUnkillable: (report) => {
        this.lastFailure = report;
        // A process that a reload has replaced says nothing about the current one.
        if (this.process === null || this.process === process) this.supervision = { phase: 'failing', reason: report };
        this.options.log.error(report);
      },
    });
    return process;
  }

  private onReady({ model, backend }: VisionReady): void {
    this.readySinceMs = monotonicMs();
    this.everReady = true;
    this.supervision = { phase: 'running', model: model.name, backend };
    if (this.standby?.process === this.process) this.standby.end();
  }

  private onDown(process: VisionProcess, { problem, part }: VisionExit): void {
    if (process === this.standby?.process) this.standby.end(UserError.from(problem));
    if (process === this.process) this.retry('failing', problem, part);
  }

  private handOver({ process, onLoaded }: Standby): void {
    this.cancelLaunches();
    this.launches = new AbortController();
    const previous = this.process;
    this.process = process;
    this.readySinceMs = null;
    this.everReady = true;
    this.backoff.reset();
    this.supervision = { phase: 'loading' };
    this.setRateLimits(this.rateLimits);
    this.options.events.emit('replaced');
    onLoaded();
    void Promise.resolve(previous && this.stopProcess(previous)).then(() => process.send({ type: 'take_over' }));
  }

  private stopProcess(process: VisionProcess): Promise<void> {
    const exited = process.stop();
    this.stopping = this.stopping.then(() => exited);
    return exited;
  }

  private retry(phase: 'no_model' | 'failing', problem: Problem, part?: FailedPart): void {
    if (problem.code !== 'internal' && !this.everReady && (problem.code === 'bad_config' || !this.options.unattended)) {
      this.options.onFatal(UserError.from(problem));
      return;
    }
    if (this.readySinceMs !== null && monotonicMs() - this.readySinceMs > STABLE_AFTER_MS) this.backoff.reset();
    const delayMs = this.backoff.nextDelayMs();
    const previous = this.process;
    this.process = null;
    if (previous) this.restarts++;
    this.lastFailure = this.options.redact(describeProblem(problem));
    this.supervision = { phase, reason: this.lastFailure };
    this.options.log.error(
      `${this.lastFailure}; ${previous ? 'starting another' : 'trying again'} in ${delayMs / 1000} s`,
    );
    this.options.events.emit('down', problem, part);
    const { signal } = this.launches;
    this.restartTimer = setTimeout(
      () => void Promise.resolve(previous?.exited).then(() => this.launch(signal)),
      delayMs,
    );
  }
}

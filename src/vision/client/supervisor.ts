import { Backoff } from '../../common/backoff.js';
import { describeProblem, type Problem, problemOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { monotonicMs } from '../../common/time.js';
import type { Supervision } from '../../common/types/health.js';
import {
  type FailedPart,
  type FromVision,
  HEARTBEAT_MS,
  NO_RATE_LIMITS,
  type RateLimits,
  type ToVision,
  type VisionSetup,
} from '../protocol.js';
import { type VisionExit, VisionProcess } from './vision-process.js';

export interface SupervisorOptions {
  /** Asked at each start. It may have to download the model. */
  setup(signal: AbortSignal): Promise<VisionSetup>;
  /** Nobody watches, and at boot the network, a disk or the GPU may be late: only a bad config is fatal. */
  unattended: boolean;
  log: Log;
  redact(text: string): string;
  onMessage(message: FromVision): void;
  /** Throws if the settings in force name a class that is not among these. */
  checkLabels(labels: string[]): void;
  onDown(reason: string, part?: FailedPart): void;
  /** The vision process has been checked, or is known to be awaited. */
  onChecked(supervision: Supervision): void;
  /** The model has never loaded and another try would not help. */
  onFatal(error: UserError): void;
}

export interface Replacement {
  /** As in the options, but for the settings that come with the new model. */
  checkLabels(labels: string[]): void;
  onLoaded(): void;
}

/** A process that is to take the place of the present one, until it is ready or down. */
interface Succession extends Replacement {
  process: VisionProcess;
  end(failure?: unknown): void;
}

const FIRST_RESTART_MS = 250;
const LONGEST_RESTART_MS = 30_000;
const STEADY_AFTER_MS = 30_000;

/** Keeps a vision process running. After a failure a new one starts only when the last has gone, so they never pile up. */
export class Supervisor {
  private process: VisionProcess | null = null;
  private readonly backoff = new Backoff(FIRST_RESTART_MS, LONGEST_RESTART_MS);
  private timer: NodeJS.Timeout | undefined;
  private readySinceMs: number | null = null;
  private everReady = false;
  private supervision: Supervision = { phase: 'fetching' };
  private loop: NodeJS.Timeout | undefined;
  /** Ends the tries to start a process with the settings that were in force. */
  private launches = new AbortController();
  private succession: Succession | null = null;
  private departures: Promise<unknown> = Promise.resolve();
  private restraint = NO_RATE_LIMITS;
  private restarts = 0;
  private lastFailure: string | null = null;

  constructor(private readonly options: SupervisorOptions) {}

  start(): void {
    this.loop = setInterval(() => this.check(), HEARTBEAT_MS);
    this.launch(this.launches.signal);
  }

  send(message: ToVision): void {
    this.process?.send(message);
  }

  /** Holds for every later process too. */
  restrain(restraint: RateLimits): void {
    this.restraint = restraint;
    this.send({ type: 'restrain', restraint });
  }

  /** The model must not go on as it runs now. */
  abandon(error: UserError): void {
    if (this.options.unattended) this.process?.giveUp(error);
    else this.options.onFatal(error);
  }

  /**
   * Loads a model in a second process while the present one works on, so that one which does not load costs nothing:
   * it rejects, and all is as before. Otherwise `onLoaded` is called, from when `send` reaches the new process. That
   * gets the cameras once the old one has let go of them.
   */
  replace(setup: VisionSetup, signal: AbortSignal, replacement: Replacement): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const process = this.create({ ...setup, standBy: true });
      const abandon = (): void => end(signal.reason);
      const end = (failure?: unknown): void => {
        signal.removeEventListener('abort', abandon);
        this.succession = null;
        if (process === this.process) {
          resolve();
        } else {
          void this.dismiss(process);
          reject(failure);
        }
      };
      signal.addEventListener('abort', abandon);
      this.succession = { ...replacement, process, end };
    });
  }

  report(): { pid: number | null; restarts: number; last_failure: string | null } {
    return { pid: this.process?.pid ?? null, restarts: this.restarts, last_failure: this.lastFailure };
  }

  async stop(): Promise<void> {
    clearInterval(this.loop);
    this.cancelLaunches();
    await Promise.all([this.process?.stop(), this.departures]);
  }

  private check(): void {
    for (const process of new Set([this.process, this.succession?.process])) process?.check();
    this.options.onChecked(this.supervision);
  }

  private cancelLaunches(): void {
    this.launches.abort();
    clearTimeout(this.timer);
  }

  private launch(signal: AbortSignal): void {
    if (signal.aborted) return;
    this.readySinceMs = null;
    void this.options.setup(signal).then(
      (setup) => signal.aborted || this.spawn(setup),
      (error) => signal.aborted || this.retry('no_model', { ...problemOf(error), code: 'bad_model' }),
    );
  }

  private spawn(setup: VisionSetup): void {
    if (this.supervision.phase !== 'failing') this.supervision = { phase: 'loading' };
    this.process = this.create(setup);
    this.restrain(this.restraint);
  }

  private create(setup: VisionSetup): VisionProcess {
    const process: VisionProcess = new VisionProcess({
      setup,
      log: this.options.log,
      onMessage: (message) => this.onMessage(process, message),
      onDown: (exit) => this.onDown(process, exit),
      onUnkillable: (report) => {
        this.lastFailure = report;
        // One that a reload has left behind says nothing of the one that runs.
        if (this.process === null || this.process === process) this.supervision = { phase: 'failing', reason: report };
        this.options.log.error(report);
      },
    });
    return process;
  }

  private onMessage(process: VisionProcess, message: FromVision): void {
    const succession = this.succession?.process === process ? this.succession : null;
    if (message.type === 'loaded' || message.type === 'ready') {
      try {
        (succession ?? this.options).checkLabels(message.labels);
      } catch (error) {
        process.giveUp(problemOf(error));
        return;
      }
    }
    if (succession && message.type === 'loaded') this.handOver(succession);
    if (message.type === 'ready') {
      this.readySinceMs = monotonicMs();
      this.everReady = true;
      this.supervision = { phase: 'running', model: message.model.name, backend: message.backend };
      succession?.end();
    }
    if (process === this.process || message.type === 'log') this.options.onMessage(message);
  }

  private onDown(process: VisionProcess, { problem, part }: VisionExit): void {
    if (process === this.succession?.process) this.succession.end(UserError.from(problem));
    if (process === this.process) this.retry('failing', problem, part);
  }

  private handOver({ process, onLoaded }: Succession): void {
    this.cancelLaunches();
    this.launches = new AbortController();
    const last = this.process;
    this.process = process;
    this.readySinceMs = null;
    this.everReady = true;
    this.backoff.reset();
    this.supervision = { phase: 'loading' };
    this.restrain(this.restraint);
    onLoaded();
    void Promise.resolve(last && this.dismiss(last)).then(() => process.send({ type: 'take_over' }));
  }

  private dismiss(process: VisionProcess): Promise<void> {
    const gone = process.stop();
    this.departures = this.departures.then(() => gone);
    return gone;
  }

  private retry(phase: 'no_model' | 'failing', problem: Problem, part?: FailedPart): void {
    if (problem.code !== 'internal' && !this.everReady && (problem.code === 'bad_config' || !this.options.unattended)) {
      this.options.onFatal(UserError.from(problem));
      return;
    }
    if (this.readySinceMs !== null && monotonicMs() - this.readySinceMs > STEADY_AFTER_MS) this.backoff.reset();
    const delayMs = this.backoff.nextDelayMs();
    const last = this.process;
    this.process = null;
    if (last) this.restarts++;
    this.lastFailure = this.options.redact(describeProblem(problem));
    this.supervision = { phase, reason: this.lastFailure };
    this.options.log.error(`${this.lastFailure}; ${last ? 'starting another' : 'trying again'} in ${delayMs / 1000} s`);
    this.options.onDown(this.lastFailure, part);
    const { signal } = this.launches;
    this.timer = setTimeout(() => void Promise.resolve(last?.exited).then(() => this.launch(signal)), delayMs);
  }
}

import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff } from '../common/backoff.js';
import type { Problem, UserError } from '../common/errors.js';
import type { Log } from '../common/log/log.js';
import { monotonicMs } from '../common/time.js';
import type { EngineHealth, Progress } from '../common/types/model.js';
import type { Settings } from '../config/settings.js';
import type { ModelFile } from '../models/model-file.js';
import type { EngineSource } from '../vision/detector/detector.js';
import { ModelChanged } from './attempts.js';
import { createBuildRequest, NoGpu } from './build-request.js';
import { EngineBuilder, onRecord } from './builder.js';
import { EngineCache } from './cache.js';
import { sourceOf } from './engine-source.js';
import { EngineError, type Failure, failureOf } from './failure.js';
import type { Engine } from './look-up.js';

export interface EngineManagerOptions {
  log: Log;
  /** Tells the vision process to switch from the CPU. */
  adopt(offer: EngineSource): void;
  /** There will be no engine for now, and the back end was asked for by name, so the CPU must not go on. */
  onFatal(error: UserError): void;
}

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 600_000;
const RECORD_POLL_MS = 2000;
/** After this long a build gets another try, if what stopped it may have passed. */
const REBUILD_AFTER_MS = 6 * 3_600_000;

/** The daemon's pursuit of the engine for one model with one set of settings. It outlives vision processes. */
export class EngineManager {
  private readonly stopping = new AbortController();
  private readonly news = new EventEmitter();
  private readonly cache: EngineCache;
  private builder: EngineBuilder | null = null;
  private engine: Engine | null = null;
  private failure: Failure | null = null;
  private surveying = false;
  private lacksGpu = false;
  private running: Promise<void> | null = null;
  private serving: 'nothing' | 'cpu' | 'engine' = 'nothing';

  constructor(
    private readonly model: ModelFile,
    private readonly settings: Settings,
    private readonly options: EngineManagerOptions,
  ) {
    this.cache = new EngineCache({ stateDir: settings.state_dir, owner: null });
  }

  get cpuServes(): boolean {
    return this.serving === 'cpu';
  }

  private get isNamed(): boolean {
    return this.settings.model.backend === 'tensorrt';
  }

  async offer(): Promise<EngineSource> {
    const trusted = this.serving === 'engine' ? this.engine : null;
    this.serving = 'nothing';
    if (!this.running) await this.survey(trusted);
    const needsEngine = this.builder?.options.request.onnx.needsTensorRt ?? false;
    // Otherwise the build waits until the model has run on the CPU, which shows in seconds whether it is of any use.
    if (!this.engine && (needsEngine || this.failure)) this.pursue();
    if (needsEngine && !this.engine && !this.standingFailure)
      await once(this.news, 'outcome', { signal: this.stopping.signal });

    const { engine, standingFailure: failure } = this;
    if (engine) return sourceOf(engine, this.settings.model);
    if (failure && (this.isNamed || needsEngine)) throw new EngineError(failure);
    const reason = failure ? new EngineError(failure).message : 'its TensorRT engine has yet to be built';
    return { file: null, reason, pending: true };
  }

  onReady(backend: string): void {
    this.serving = backend === 'tensorrt' ? 'engine' : 'cpu';
    if (this.serving === 'engine') return;
    if (this.engine) this.options.adopt(sourceOf(this.engine, this.settings.model));
    else this.pursue();
  }

  onRefused({ cause }: Problem): void {
    this.engine = null;
    this.fail({ cause: `the switch to the engine failed: ${cause}`, fix: 'restart steadyframe', permanent: false });
  }

  health(): EngineHealth | null {
    if (this.surveying) return null;
    const { engine, builder, standingFailure: failure } = this;
    const isLoading = engine !== null && this.serving === 'cpu';
    const loading: Progress | null = isLoading
      ? { stage: 'loading', elapsed_s: engine.buildS, expected_s: null }
      : null;
    return {
      state: failure ? (this.lacksGpu && !builder ? 'no_gpu' : 'failed') : engine && !isLoading ? 'ready' : 'building',
      progress: builder?.progress.current ?? loading,
      reason: builder?.reason ?? null,
      precision: engine?.precision ?? builder?.options.request.buildOptions.precision ?? null,
      notes: engine?.notes ?? [],
      error: failure?.cause ?? null,
      remedy: failure?.fix ?? null,
    };
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  /** A failure is set aside while another try is under way. */
  private get standingFailure(): Failure | null {
    return this.builder?.progress.current ? null : this.failure;
  }

  private async makeBuilder(): Promise<EngineBuilder> {
    const asker = { log: this.options.log, signal: this.stopping.signal };
    const request = await createBuildRequest(this.model, this.settings.model, asker).catch((error) => {
      this.lacksGpu = error instanceof NoGpu;
      throw error;
    });
    return new EngineBuilder({ ...asker, request, cache: this.cache, root: this.settings.platform.root });
  }

  private async survey(trusted: Engine | null): Promise<void> {
    [this.builder, this.engine, this.failure] = [null, null, null];
    this.surveying = true;
    try {
      this.builder = await this.makeBuilder();
      const found = await this.builder.find(trusted ?? undefined);
      if (found.engine) this.engine = found.engine;
      else if (found.failure) throw onRecord(found.failure);
    } catch (error) {
      this.stopping.signal.throwIfAborted();
      this.failure = failureOf(error);
    } finally {
      this.surveying = false;
    }
  }

  private pursue(): void {
    this.running ??= this.tryUntilBuilt()
      // Only a stop ends it early.
      .catch(() => {})
      .finally(() => {
        this.running = null;
      });
  }

  /** A failure that is on record, or that shows before a build, makes each further turn cheap. */
  private async tryUntilBuilt(): Promise<void> {
    const backoff = new Backoff(FIRST_RETRY_MS, LONGEST_RETRY_MS);
    let triedAtMs = monotonicMs();
    const retry = ({ permanent }: Failure): boolean => !permanent && monotonicMs() - triedAtMs > REBUILD_AFTER_MS;
    while (!this.engine) {
      if (this.failure) await this.awaitNews(backoff.nextDelayMs());
      try {
        this.builder ??= await this.makeBuilder();
        this.engine = await this.builder.findOrBuild({ retry });
      } catch (error) {
        this.stopping.signal.throwIfAborted();
        if (monotonicMs() - triedAtMs > REBUILD_AFTER_MS) triedAtMs = monotonicMs();
        if (error instanceof ModelChanged) this.builder = null;
        this.fail(failureOf(error));
      }
    }
    this.failure = null;
    this.news.emit('outcome');
    if (this.serving === 'cpu') this.options.adopt(sourceOf(this.engine, this.settings.model));
  }

  /** Ends early when somebody's `engine build` has changed the record. */
  private async awaitNews(mostMs: number): Promise<void> {
    const read = async (): Promise<string> =>
      JSON.stringify(this.builder && (await this.cache.read(this.builder.options.request.buildOptions)));
    const known = await read();
    for (let waitedMs = 0; waitedMs < mostMs && (await read()) === known; waitedMs += RECORD_POLL_MS) {
      await sleep(RECORD_POLL_MS, undefined, { signal: this.stopping.signal });
    }
  }

  private fail(failure: Failure): void {
    const error = new EngineError(failure);
    if (failure.cause !== this.failure?.cause)
      this.options.log.error(`no engine for ${this.model.name}: ${error.message}`);
    this.failure = failure;
    this.news.emit('outcome');
    if (this.isNamed && this.serving === 'cpu') this.options.onFatal(error);
  }
}

import { type FileHandle, rm, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import type { Log } from '../common/log/log.js';
import { UnkillableChild } from '../common/subprocess/child.js';
import type { WorkerOptions } from '../common/subprocess/worker-client.js';
import { describeDuration } from '../common/time.js';
import { checksumOf } from '../models/model-file.js';
import { ModelChanged, makeEngine, requireRoom, type Workshop } from './attempts.js';
import { describePrecision } from './build-options.js';
import type { BuildRequest } from './build-request.js';
import type { EngineCache, EngineRecord } from './cache.js';
import { EngineError, type Failure, failureOf } from './failure.js';
import { type Engine, type Lack, lookUp } from './look-up.js';
import { ProgressClock } from './progress.js';
import { findTrtexec } from './trtexec.js';
import { callEngineWorker } from './worker-client.js';

export interface BuilderOptions {
  request: BuildRequest;
  cache: EngineCache;
  /** `platform.root`. */
  root: string;
  log: Log;
  signal: AbortSignal;
}

export interface BuildWishes {
  /** Whether to build in spite of this earlier failure. */
  retry(failure: Failure): boolean;
  /** Builds even where there is a good engine, which stays until the new one has passed its check. */
  force?: boolean;
}

const LOCK_POLL_MS = 500;

/** A failure that is on record, and keeps further builds from starting by themselves. */
export function onRecord({ cause, fix, permanent }: Failure): EngineError {
  return new EngineError({
    cause,
    fix: `${fix}, then run \`steadyframe engine build\` (with sudo, for the service)`,
    permanent,
  });
}

/** Finds or builds the engine for one request. */
export class EngineBuilder {
  readonly progress: ProgressClock;
  /** Why the engine is, or was, being built. */
  reason: string | null = null;
  private provedSha256: string | null = null;
  private refused: { builtAt: string; reason: string } | null = null;

  constructor(readonly options: BuilderOptions) {
    this.progress = new ProgressClock(options.request.model.name, options.log);
  }

  /** The cached engine, once it has loaded in a process that can be killed. One that is `trusted` has just run. */
  async find(trusted?: Engine): Promise<{ engine: Engine } | Lack> {
    const { cache, request, log, signal } = this.options;
    const found = await lookUp(cache, request);
    const { engine } = found;
    if (!engine || [trusted?.sha256, this.provedSha256].includes(engine.sha256)) return found;
    if (engine.builtAt !== this.refused?.builtAt) {
      try {
        await callEngineWorker(
          'load',
          { engine: engine.file, inputSize: request.settings.input_size },
          { log, signal },
        );
        this.provedSha256 = engine.sha256;
        await cache.markUsed(request.buildOptions);
        return found;
      } catch (error) {
        if (signal.aborted || error instanceof UnkillableChild) throw error;
        const said = failureOf(error).cause.replace(`model ${engine.file}`, 'it');
        this.refused = { builtAt: engine.builtAt, reason: `the cached one no longer loads: ${said}` };
      }
    }
    return { reason: this.refused?.reason ?? '', failure: null, expectedS: engine.buildS };
  }

  async findOrBuild(wishes: BuildWishes): Promise<Engine> {
    const found = await this.need(wishes);
    if (found.engine) return found.engine;
    let lock: FileHandle | undefined;
    try {
      lock = await this.awaitLock();
      // Whoever had the lock may have built this very engine.
      const lack = await this.need(wishes);
      return lack.engine ?? (await this.build(lack, lock.fd));
    } finally {
      this.progress.stop();
      await lock?.close();
    }
  }

  private async need({ retry, force }: BuildWishes): Promise<{ engine: Engine } | Lack> {
    const found = await this.find();
    if (found.engine)
      return force ? { reason: 'it was asked for', failure: null, expectedS: found.engine.buildS } : found;
    if (found.failure && !retry(found.failure)) throw onRecord(found.failure);
    return found;
  }

  private async awaitLock(): Promise<FileHandle> {
    const { cache, signal } = this.options;
    for (;;) {
      const lock = await cache.tryLock();
      if (lock) return lock;
      this.progress.enter('waiting');
      await sleep(LOCK_POLL_MS, undefined, { signal });
    }
  }

  /** What fails here has cost no build, so it goes on no record. */
  private async build({ reason, expectedS }: Lack, lockFd: number): Promise<Engine> {
    const { request, cache, root, log, signal } = this.options;
    const asker: WorkerOptions = { log, signal, lockFd };
    const folder = await cache.openWorkFolder();
    try {
      await cache.trim(request.buildOptions);
      await requireRoom(cache, request);
      const trtexec = await findTrtexec(request.buildOptions.gpu, root, process.env);
      await callEngineWorker('rehearse', request, { ...asker, lowPriority: true });

      const { precision, gpu } = request.buildOptions;
      log.info(
        `building a TensorRT ${gpu.libraryVersion} engine for ${request.model.name} in ${describePrecision(precision)}, ` +
          `because ${reason}; this can take many minutes`,
      );
      if (precision === 'file')
        log.info('from TensorRT 11 on the ONNX file decides the precision; for FP16, export it so');
      this.reason = reason;
      this.progress.expectedS = expectedS;
      return await this.makeOnRecord({ request, cache, trtexec, folder, asker, progress: this.progress });
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** The record is written first, so that even a build which takes the board down is counted. */
  private async makeOnRecord(shop: Workshop): Promise<Engine> {
    const { request, cache, log, signal } = this.options;
    const { buildOptions } = request;
    const blank: EngineRecord = { name: request.model.name, buildOptions };
    const before = (await cache.read(buildOptions)) ?? blank;
    const kept = before.engine?.sha256 === this.provedSha256 ? { ...blank, engine: before.engine } : blank;
    await cache.save({ ...kept, unfinished: (before.unfinished ?? 0) + 1 });
    try {
      const { file, precision, notes } = await makeEngine(shop);
      const [sha256, { size }] = [await checksumOf(file), await stat(file)];
      const buildS = this.progress.current?.elapsed_s ?? 0;
      const engine = { sha256, bytes: size, precision, builtAt: new Date().toISOString(), buildS, notes };
      await cache.keepEngine(file, { ...blank, engine });
      await cache.trim(buildOptions);
      log.info(
        `the engine for ${request.model.name} was built in ${describeDuration(buildS)}, and has passed its check`,
      );
      return { ...engine, file: cache.enginePath(buildOptions) };
    } catch (error) {
      const isBlameless = signal.aborted || error instanceof ModelChanged;
      // On a full disk, this makes room for the record.
      await rm(shop.folder, { recursive: true, force: true });
      const after = isBlameless ? before : { ...kept, failure: failureOf(error) };
      await (after === blank ? cache.forget(buildOptions) : cache.save(after)).catch((unsaved) =>
        log.warn(messageOf(unsaved)),
      );
      throw isBlameless ? error : onRecord(failureOf(error));
    }
  }
}

import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { UnkillableChild } from '../common/subprocess/child.js';
import { WorkerDied, type WorkerOptions } from '../common/subprocess/worker-client.js';
import type { Precision } from '../common/types/model.js';
import { choosePrecision, describePrecision } from './build-options.js';
import type { BuildRequest } from './build-request.js';
import type { EngineCache } from './cache.js';
import { EngineError, failureOf, permanentError, transientError } from './failure.js';
import type { ProgressClock } from './progress.js';
import { outOfMemory, runTrtexec } from './trtexec.js';
import { callEngineWorker } from './worker-client.js';

export interface Workshop {
  request: BuildRequest;
  cache: EngineCache;
  trtexec: string;
  folder: string;
  progress: ProgressClock;
  asker: WorkerOptions;
}

export interface Product {
  file: string;
  precision: Precision;
  notes: string[];
}

/** The request is out of date, and has to be placed again. */
export class ModelChanged extends EngineError {
  constructor() {
    super({ cause: 'the model file changed during the build', fix: 'build again', permanent: false });
  }
}

const SPARE_BYTES = 32e6;

/** The engine is about the size of the weights, or twice that from FP16 to FP32, and is copied into place. */
export async function requireRoom(cache: EngineCache, { model }: BuildRequest): Promise<void> {
  await cache.requireRoom(4 * (await stat(model.file)).size + SPARE_BYTES);
}

/** Runs trtexec, and once more for each of the two faults that another try can get round. */
async function compile(shop: Workshop, engine: string, precision: Precision): Promise<void> {
  const { request, cache, trtexec, folder, progress, asker } = shop;
  const { log, signal, lockFd } = asker;
  const { gpu, shapes } = request.buildOptions;
  const job = {
    gpu,
    shapes,
    precision,
    engine,
    onnx: request.model.file,
    timings: join(folder, 'timings'),
    frugal: false,
  };
  let hasTimings = await cache.lendTimings(request.buildOptions, job.timings);
  for (;;) {
    progress.enter('parsing');
    const onParsed = (): void => progress.enter('optimising');
    const fault = await runTrtexec(trtexec, job, { signal, lockFd, onLine: log.debug, onParsed });
    if (!fault) return cache.keepTimings(request.buildOptions, job.timings);
    if (fault.kind === 'memory' && !job.frugal) {
      log.warn(`${fault.error.failure.cause}; trying once more, with less scratch memory`);
      job.frugal = true;
    } else if (fault.kind === 'timings' && hasTimings) {
      log.warn('the timing cache is damaged; starting a new one');
      await rm(job.timings, { force: true });
      hasTimings = false;
    } else {
      throw fault.error;
    }
  }
}

async function check(shop: Workshop, engine: string): Promise<{ fault: string | null; caution: string | null }> {
  const { request, cache, progress, asker } = shop;
  progress.enter('checking');
  const verdict = await callEngineWorker('check', { ...request, engine }, { ...asker, lowPriority: true }).catch(
    async (error) => {
      asker.signal?.throwIfAborted();
      if (error instanceof EngineError || error instanceof UnkillableChild) throw error;
      if (error instanceof WorkerDied && error.outOfMemory)
        throw outOfMemory('the check of the new engine', 'it was killed');
      // trtexec does not notice that the end of its file was never written.
      await cache.requireRoom(SPARE_BYTES);
      const said = failureOf(error).cause.replace(`model ${engine}`, 'it');
      // The back end's own refusals of a tensor, which no other build would escape.
      if (/depends on the picture|has an unsupported type/.test(said)) {
        throw permanentError(
          `the new engine cannot be used: ${said}`,
          'export the model with fixed outputs, and without NMS',
        );
      }
      throw transientError(
        `the new engine cannot be used: ${said}`,
        'try `model.precision: fp32`, or another export of the model',
      );
    },
  );
  if (verdict.sha256 !== request.buildOptions.modelSha256) throw new ModelChanged();
  return verdict;
}

/** Builds an engine that agrees with its ONNX file: as ordered, or else in FP32. */
export async function makeEngine(shop: Workshop): Promise<Product> {
  const { buildOptions, onnx } = shop.request;
  const file = join(shop.folder, 'new.engine');
  const precisions = [...new Set([buildOptions.precision, choosePrecision(buildOptions.gpu, onnx.quantised, true)])];
  const faults: string[] = [];
  for (const precision of precisions) {
    if (faults.length > 0) shop.asker.log.warn(`${faults[0]}; building it again in ${describePrecision(precision)}`);
    await compile(shop, file, precision);
    const { fault, caution } = await check(shop, file);
    if (!fault) {
      const notes = faults.map(
        (earlier) => `it is in ${describePrecision(precision)}, which is slower, because ${earlier}`,
      );
      return { file, precision, notes: caution ? [...notes, caution] : notes };
    }
    faults.push(`the engine in ${describePrecision(precision)} does not agree with the ONNX file (${fault})`);
  }
  throw permanentError(
    faults.join(', and '),
    buildOptions.precision === 'file'
      ? 'export the model in FP32, as TensorRT 11 takes the precision from the file'
      : 'export the model again, with another opset or without quantisation',
  );
}

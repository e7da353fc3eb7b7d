import { withStopSignal } from '../board/clocks/stop-signals.js';
import type { Settings } from '../config/settings.js';
import { messageOf, UserError } from '../errors.js';
import type { Log } from '../log/log.js';
import { BUILD_HERE } from '../model/engine-file.js';
import { fingerprintModel, isEngineFile, type ModelFile } from '../model/model-file.js';
import type { EngineOffer } from '../vision/detector.js';
import { ask, NoReply } from './ask.js';
import { EngineBuilder } from './builder.js';
import { EngineCache } from './cache.js';
import { offerOf, offerWithoutTensorRt, wantsEngine } from './offer.js';
import { placeOrder } from './order.js';
import { commandHome } from './owner.js';

// Engines for the commands that somebody watches, and waits for.

/** Ctrl-C ends the build tidily, so that it is not taken for a crash. */
export function withBuilder<T>(
  model: ModelFile,
  settings: Settings,
  log: Log,
  use: (builder: EngineBuilder) => Promise<T>,
): Promise<T> {
  return withStopSignal(async (signal) => {
    try {
      const order = await placeOrder(model, settings.model, { log, signal });
      const cache = new EngineCache(commandHome(settings, process.env));
      return await use(new EngineBuilder({ log, signal, order, cache, root: settings.platform.root }));
    } catch (error) {
      throw signal.aborted ? new Interrupted() : error;
    }
  });
}

class Interrupted extends UserError {
  constructor() {
    super('stopped before the engine was ready');
  }
}

/** Lays the crash or hang of a process that loaded this file on the file. */
export function blamingModel(file: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof NoReply)) throw error;
    const fix = isEngineFile(file) ? BUILD_HERE : 'copy or export it again';
    throw new UserError(`the process that loaded ${file} ${error.fate}; ${fix}`);
  };
}

/** A foreign engine can hang whatever loads it past all killing, so a child goes first. */
async function tryReadyEngine({ file }: ModelFile, { model }: Settings, log: Log): Promise<void> {
  if (!isEngineFile(file) || !['auto', 'tensorrt'].includes(model.backend)) return;
  await fingerprintModel(file);
  await ask('load', { engine: file, inputSize: model.input_size }, { log }).catch(blamingModel(file));
}

/** `tryOnCpu` throws for a model that is of no use, which should not cost a build to find out. */
export async function offerInForeground(
  model: ModelFile,
  settings: Settings,
  log: Log,
  tryOnCpu: () => Promise<void>,
): Promise<EngineOffer | undefined> {
  if (!wantsEngine(model, settings.model)) {
    await tryReadyEngine(model, settings, log);
    return undefined;
  }
  const without = offerWithoutTensorRt(settings.model);
  if (without) return without;

  let mayFallBack = settings.model.backend === 'auto';
  try {
    const engine = await withBuilder(model, settings, log, async (builder) => {
      const found = await builder.find();
      if (found.engine) return found.engine;
      if (builder.options.order.onnx.needsTensorRt) mayFallBack = false;
      else await tryOnCpu();
      if (mayFallBack && !found.failure) log.info('to do without an engine, add --backend onnxruntime');
      return builder.obtain({ retry: () => false });
    });
    return offerOf(engine, settings.model);
  } catch (error) {
    if (!mayFallBack || error instanceof Interrupted) throw error;
    // If the fault is the model's own, the CPU back end will say so.
    return { file: null, reason: messageOf(error) };
  }
}

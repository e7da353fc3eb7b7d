import { NO_LOG } from '../../common/log/log.js';
import type { EngineHealth } from '../../common/types/model.js';
import { createBuildRequest, NoGpu } from '../../engines/build-request.js';
import { EngineCache } from '../../engines/cache.js';
import { sourceOf, sourceWithoutTensorRt, wantsEngine } from '../../engines/engine-source.js';
import { failureOf } from '../../engines/failure.js';
import { lookUp } from '../../engines/look-up.js';
import { cacheLocationFor } from '../../engines/owner.js';
import { describeProgress } from '../../engines/progress.js';
import { findTrtexec } from '../../engines/trtexec.js';
import type { ModelFile } from '../../models/model-file.js';
import type { EngineSource } from '../../vision/detector/detector.js';
import { fail, type Outcome, type Subject, stateDirOf, warn } from './check.js';

/** The cached engine, or what stands in its way. Nothing is built or written. */
export interface EngineLook {
  engine?: EngineSource;
  /** Replaces the verdict on a model that runs on the CPU. */
  lack?: Outcome;
  /** The model cannot be tried without its engine. */
  needsEngine?: boolean;
}

const SURVEY_TIMEOUT_MS = 60_000;
const BUILD = 'the daemon builds it when it starts; `steadyframe engine build` does so now';

/** What a daemon that runs on the CPU says of its engine. */
export function engineLackOf(engine: EngineHealth | null | undefined): Outcome | null {
  if (engine?.state === 'failed') return warn(`it has no engine, because ${engine.error}`, engine.remedy ?? BUILD);
  if (engine?.state !== 'building') return null;
  const progress = engine.progress ? ` (${describeProgress(engine.progress)})` : '';
  return warn(`its engine is being built${progress}`, 'wait; the GPU takes over by itself');
}

export async function lookForEngine(subject: Subject, model: ModelFile): Promise<EngineLook> {
  const { settings, env } = subject;
  if (!wantsEngine(model, settings.model) || sourceWithoutTensorRt(settings.model)) return {};
  const signal = AbortSignal.timeout(SURVEY_TIMEOUT_MS);
  let needsEngine = false;
  const lacking = (cause: string, remedy: string): EngineLook => {
    const verdict = settings.model.backend === 'tensorrt' || needsEngine ? fail : warn;
    return { lack: verdict(`it has no engine, because ${cause}`, remedy), needsEngine };
  };
  try {
    const order = await createBuildRequest(model, settings.model, { log: NO_LOG, signal });
    needsEngine = order.onnx.needsTensorRt;
    const cache = new EngineCache(cacheLocationFor({ ...settings, state_dir: stateDirOf(subject) }, env));
    const found = await lookUp(cache, order);
    if (found.engine) return { engine: sourceOf(found.engine, settings.model) };
    if (found.failure)
      return lacking(found.failure.cause, `${found.failure.fix}, then run \`steadyframe engine build\``);
    await findTrtexec(order.buildOptions.gpu, settings.platform.root, env);
    return { lack: warn(`its engine has yet to be built, as ${found.reason}`, BUILD), needsEngine };
  } catch (error) {
    // The check of the GPU has said that already.
    if (error instanceof NoGpu && settings.model.backend === 'auto') return {};
    const { cause, fix } = failureOf(error);
    return lacking(cause, fix);
  }
}

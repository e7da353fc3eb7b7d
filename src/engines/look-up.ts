import { checksumOf } from '../models/model-file.js';
import { differences } from './build-options.js';
import type { BuildRequest } from './build-request.js';
import type { BuiltEngine, EngineCache, EngineRecord } from './cache.js';
import type { Failure } from './failure.js';

export interface Engine extends BuiltEngine {
  file: string;
}

export interface Lack {
  engine?: undefined;
  /** Why a build is needed. */
  reason: string;
  /** Why the last one gave no engine. */
  failure: Failure | null;
  expectedS: number | null;
}

const MOST_UNFINISHED = 3;

export function failureIn({ failure, unfinished = 0 }: EngineRecord): Failure | null {
  if (failure || unfinished < MOST_UNFINISHED) return failure ?? null;
  return {
    cause: `${unfinished} builds in a row were cut short, by a crash, a power cut or a lack of memory`,
    remedy: 'check the power supply, and look for the cause in the journal',
    lasting: false,
  };
}

/** Reads the cache, and changes nothing. */
export async function lookUp(cache: EngineCache, { recipe, model }: BuildRequest): Promise<{ engine: Engine } | Lack> {
  const record = await cache.read(recipe);
  const file = cache.enginePath(recipe);
  if (record?.engine && record.engine.sha256 === (await checksumOf(file).catch(() => null))) {
    return { engine: { ...record.engine, file } };
  }
  const [nearest] = (await cache.records())
    .filter(
      ({ engine, name, recipe: other }) => engine && (name === model.name || other.modelSha256 === recipe.modelSha256),
    )
    .map(({ engine, recipe: other }) => ({ engine, changes: differences(other, recipe) }))
    .sort((a, b) => a.changes.length - b.changes.length);
  let reason = nearest?.changes.join(', and ') || 'none has been built on this device';
  if (record?.engine) reason = 'the cached one is damaged or missing';
  else if (record?.failure) reason = 'the last build failed';
  else if (record?.unfinished) reason = 'the last build was cut short';
  return { reason, failure: record && failureIn(record), expectedS: nearest?.engine?.buildS ?? null };
}

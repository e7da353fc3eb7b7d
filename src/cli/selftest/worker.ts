import { UserError } from '../../common/errors.js';
import { serveRequest } from '../../common/subprocess/worker-server.js';
import { checkImageFile } from '../../engines/check.js';
import { MIN_SCORE } from '../../engines/validation.js';
import type { ModelSettings } from '../../models/settings.js';
import { loadAddon } from '../../vision/addon.js';
import { type Detector, openDetector } from '../../vision/detector/detector.js';
import { type BenchPlan, runBench } from '../bench/bench.js';
import { clocksUnder } from '../bench/measure.js';
import { scenePictures } from '../bench/pictures.js';
import type { BuiltEngine, GapPlan } from './step.js';
import { playBothWays } from './zero-copy-frames.js';

// The entry point of the process in which a step uses the GPU. What it prints goes into the step's log.

const say = (line: string): void => console.log(line);

function open({ order, file }: BuiltEngine, changes: Partial<ModelSettings> = {}): Promise<Detector> {
  return openDetector({
    addon: loadAddon(),
    model: order.model,
    settings: { ...order.settings, ...changes, backend: 'tensorrt' },
    engine: { file, reason: 'its engine is under test' },
    log: { error: say, warn: say, info: say, debug: say },
    anyNetwork: true,
    onFailure(message) {
      throw new UserError('failed', message);
    },
  });
}

const QUESTIONS = {
  async bench({
    root,
    gapsMs,
    seconds,
    wake,
    ...engine
  }: BuiltEngine & GapPlan & Pick<BenchPlan, 'wake'> & { root: string }) {
    const detector = await open(engine);
    return runBench(
      { detector, onProgress: say, readClocks: clocksUnder(root) },
      { pictures: scenePictures(detector), pictureSource: 'test scene', gapsMs, seconds, wake, busyGap: false },
    );
  },

  /** Null without NVIDIA's converter. */
  async zeroCopy(engine: BuiltEngine) {
    if (!loadAddon().hasElement('nvvidconv')) return null;
    const detector = await open(engine, { classes: 'all', min_score: MIN_SCORE });
    return playBothWays(detector, checkImageFile(engine.order.settings));
  },
};

export type Questions = typeof QUESTIONS;

serveRequest(QUESTIONS);

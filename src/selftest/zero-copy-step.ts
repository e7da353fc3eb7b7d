import { existsSync } from 'node:fs';
import { ms } from '../bench/verdict.js';
import { LOAD_LIMITS } from '../board/work-watch.js';
import { fail, NOT_A_JETSON, type Outcome, pass, skip, warn } from '../doctor/check.js';
import { sureBoxes, unmatchedBoxes } from '../engine/agreement.js';
import { askWorker } from '../engine/ask.js';
import { gpuModulePath } from '../vision/gpu-modules.js';
import { NOT_BUILT } from '../vision/zero-copy.js';
import { NO_ENGINE, REPORT_IT, type StepContext } from './step.js';
import type { Questions } from './worker.js';
import type { FramesBothWays } from './zero-copy-frames.js';

/** One engine sees the same pixels both ways, so only rounding may differ. */
const LIKENESS = { score: 0.01, overlap: 0.98 };
/** Longer than a pipeline's own time-out, whose message says more. */
const LIMITS = { ...LOAD_LIMITS, stallMs: 60_000 };

export function compareFrames({ copied, zeroCopy }: FramesBothWays): Outcome {
  const [expected = []] = copied.boxes;
  const frames = zeroCopy.boxes.length;
  const wrong = zeroCopy.boxes.filter(
    (boxes) => unmatchedBoxes(expected, boxes, LIKENESS) + unmatchedBoxes(boxes, expected, LIKENESS) > 0,
  );
  if (wrong.length > 0) {
    return fail(
      `${wrong.length} of ${frames} frames give other boxes than a copied one`,
      `set zero_copy: false for each camera, and ${REPORT_IT}`,
    );
  }
  const times = `${ms(zeroCopy.p50_ms)} a frame, ${ms(copied.p50_ms)} copied`;
  if (sureBoxes(expected).length > 0) return pass(`the same pixels, and the same boxes in ${frames} frames; ${times}`);
  return warn(
    `the same pixels, but the model finds no boxes to compare; ${times}`,
    'run this with --model yolox-nano, or set model.check_image',
  );
}

export async function compareZeroCopy({ run: { platform, engine }, log, signal, note }: StepContext): Promise<Outcome> {
  if (platform.kind !== 'jetson') return NOT_A_JETSON;
  if (!existsSync(gpuModulePath('nvmm'))) return skip(NOT_BUILT);
  if (!engine) return skip(NO_ENGINE);
  const frames = await askWorker<Questions>('selftest/worker.js', LIMITS)('zeroCopy', engine, { log, signal });
  if (!frames) return skip('nvvidconv is not installed; run `sudo apt-get install nvidia-l4t-gstreamer`');
  note({ copied: frames.copied.boxes.slice(0, 1).map(sureBoxes), zero_copy: frames.zeroCopy.boxes.map(sureBoxes) });
  return compareFrames(frames);
}

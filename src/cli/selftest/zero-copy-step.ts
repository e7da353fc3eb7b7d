import { existsSync } from 'node:fs';
import { describeProblem } from '../../common/errors.js';
import { LOAD_LIMITS } from '../../common/subprocess/hang-detector.js';
import { workerClient } from '../../common/subprocess/worker-client.js';
import { confidentBoxes, unmatchedBoxes } from '../../engines/validation.js';
import { NVMM_NOT_BUILT } from '../../vision/capture/zero-copy.js';
import { gpuModulePath } from '../../vision/networks/gpu-modules.js';
import { ms } from '../bench/verdict.js';
import { fail, NOT_A_JETSON, type Outcome, pass, skip, warn } from '../doctor/check.js';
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
  if (confidentBoxes(expected).length > 0)
    return pass(`the same pixels, and the same boxes in ${frames} frames; ${times}`);
  return warn(
    `the same pixels, but the model finds no boxes to compare; ${times}`,
    'run this with --model yolox-nano, or set model.check_image',
  );
}

export async function compareZeroCopy({ run: { platform, engine }, log, signal, note }: StepContext): Promise<Outcome> {
  if (platform.kind !== 'jetson') return NOT_A_JETSON;
  if (!existsSync(gpuModulePath('nvmm'))) return skip(describeProblem(NVMM_NOT_BUILT));
  if (!engine) return skip(NO_ENGINE);
  const frames = await workerClient<Questions>('cli/selftest/worker.js', LIMITS)('zeroCopy', engine, { log, signal });
  if (!frames) return skip('nvvidconv is not installed; run `sudo apt-get install nvidia-l4t-gstreamer`');
  note({
    copied: frames.copied.boxes.slice(0, 1).map(confidentBoxes),
    zero_copy: frames.zeroCopy.boxes.map(confidentBoxes),
  });
  return compareFrames(frames);
}

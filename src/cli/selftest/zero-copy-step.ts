import { existsSync } from 'node:fs';
import { describeProblem } from '../../common/errors.js';
import { LOAD_LIMITS } from '../../common/subprocess/hang-detector.js';
import { workerClient } from '../../common/subprocess/worker-client.js';
import { confidentBoxes, unmatchedBoxes } from '../../engines/validation.js';
import { NVMM_NOT_BUILT } from '../../vision/capture/zero-copy.js';
import { gpuModulePath } from '../../vision/networks/gpu-modules.js';
import { formatMs } from '../bench/verdict.js';
import { fail, NOT_A_JETSON, type Outcome, pass, skip, warn } from '../doctor/check.js';
import { NO_ENGINE, REPORT_BUG, type StepContext } from './step.js';
import type { Requests } from './worker.js';
import type { CopiedAndZeroCopy } from './zero-copy-frames.js';

/** The same engine gets the same pixels with and without zero-copy, so only rounding may differ. */
const TOLERANCE = { score: 0.01, overlap: 0.98 };
/** Longer than the pipeline's own timeout, which has a more specific message. */
const LIMITS = { ...LOAD_LIMITS, stallMs: 60_000 };

export function compareFrames({ copied, zeroCopy }: CopiedAndZeroCopy): Outcome {
  const [expected = []] = copied.boxes;
  const frames = zeroCopy.boxes.length;
  const wrong = zeroCopy.boxes.filter(
    (boxes) => unmatchedBoxes(expected, boxes, TOLERANCE) + unmatchedBoxes(boxes, expected, TOLERANCE) > 0,
  );
  if (wrong.length > 0) {
    return fail(
      `${wrong.length} of ${frames} frames give other boxes than a copied one`,
      `set zero_copy: false for each camera, and ${REPORT_BUG}`,
    );
  }
  const times = `${formatMs(zeroCopy.p50_ms)} a frame, ${formatMs(copied.p50_ms)} copied`;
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
  const frames = await workerClient<Requests>('cli/selftest/worker.js', LIMITS)('zeroCopy', engine, { log, signal });
  if (!frames) return skip('nvvidconv is not installed; run `sudo apt-get install nvidia-l4t-gstreamer`');
  note({
    copied: frames.copied.boxes.slice(0, 1).map(confidentBoxes),
    zero_copy: frames.zeroCopy.boxes.map(confidentBoxes),
  });
  return compareFrames(frames);
}

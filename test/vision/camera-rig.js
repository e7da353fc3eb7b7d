// A Camera in the test's own process, on a real frame loop.
import t from 'tap';
import { describeProblem } from '../../dist/common/errors.js';
import { packagePath } from '../../dist/common/package.js';
import { defaultSettings } from '../../dist/config/load.js';
import { loadAddon } from '../../dist/vision/addon.js';
import { Camera } from '../../dist/vision/capture/camera.js';
import { openDetector } from '../../dist/vision/detector/detector.js';
import { toBody } from '../../dist/vision/detector/results.js';
import { until } from '../support/wait.js';

const log = { info() {}, warn() {} };
const addon = loadAddon();
export const { loop, listeners, labels } = await openDetector({
  addon,
  log,
  model: { name: 'test-scene', file: packagePath('assets/test-scene.onnx') },
  settings: defaultSettings({ env: {} }).model,
  onFailure: (message) => t.fail(message),
});
t.teardown(() => loop.stop());

export function createCamera(t, given, onReport) {
  const settings = defaultSettings({ env: {}, overrides: { cameras: { a: given } } }).cameras.a;
  const camera = new Camera({ name: 'a', settings, addon, loop, log, onReport, onStuck: () => t.fail('stuck') });
  t.teardown(() => camera.stop());
  return camera;
}

export function startCamera(t, given, onReport) {
  const camera = createCamera(t, given, onReport);
  camera.start();
  return camera;
}

/** Starts a camera, and keeps its reports and its results, the latter as detections messages with `arrivalMs`. */
export function watchCamera(t, given) {
  const [reports, frames] = [[], []];
  const camera = startCamera(t, given, (report) => reports.push(report));
  listeners.set(camera.id, (result) => frames.push({ ...toBody(result, 'a', labels), arrivalMs: result.arrivalMs }));
  const report = (state) => until(`the camera to be ${state}`, () => reports.find((one) => one.state === state));
  return {
    camera,
    frames,
    report,
    states: () => reports.map(({ state }) => state),
    error: async () => describeProblem((await report('lost')).problem),
    /** Fails at once if the camera is lost first. */
    untilFrames: (count) =>
      until(`${count} frames`, () => {
        if (reports.at(-1)?.state === 'lost') throw new Error(describeProblem(reports.at(-1).problem));
        return frames.length >= count && frames;
      }),
  };
}

// A Camera in the test's own process, on a real frame loop.
import t from 'tap';
import { defaultSettings } from '../../dist/config/load.js';
import { packagePath } from '../../dist/package.js';
import { loadAddon } from '../../dist/vision/addon.js';
import { Camera } from '../../dist/vision/camera.js';
import { openDetector } from '../../dist/vision/detector.js';

const log = { info() {}, warn() {} };
const addon = loadAddon();
export const { loop } = await openDetector({
  addon,
  log,
  model: { name: 'test-scene', file: packagePath('assets/test-scene.onnx') },
  settings: defaultSettings({ env: {} }).model,
  onFailure: (message) => t.fail(message),
});
t.teardown(() => loop.stop());

export function startCamera(t, given, onReport) {
  const settings = defaultSettings({ env: {}, overrides: { cameras: { a: given } } }).cameras.a;
  const camera = new Camera({ name: 'a', settings, addon, loop, log, onReport, onStuck: () => t.fail('stuck') });
  t.teardown(() => camera.stop());
  camera.start();
  return camera;
}

import { setFlagsFromString } from 'node:v8';
import t from 'tap';
import { detectionAt, watchScene } from './rig.js';

setFlagsFromString('--allow-natives-syntax');
const shareHiddenClass = new Function('a', 'b', 'return %HaveSameMap(a, b)');

// A new class for each detection would fill the old heap, and every full collection holds up results.
t.test('published detections share one hidden class', async (t) => {
  for (const keys of [{}, { mode: 'trigger' }]) {
    const [first, second] = watchScene(keys).hold(100, [detectionAt(200), detectionAt(600)]);
    t.ok(shareHiddenClass(first, second));
  }
});

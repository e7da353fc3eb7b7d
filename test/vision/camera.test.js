import t from 'tap';
import { encodeClip } from '../support/clips.js';
import { until } from '../support/wait.js';
import { loop, startCamera } from './camera-rig.js';

const oneFrame = await encodeClip(t, { fps: 100, seconds: 0.01 });

t.test('it can be stopped at any of its reports, and twice', async (t) => {
  for (const [source, state] of [
    ['test://', 'streaming'],
    ['/no/such/file.mp4', 'lost'],
    [oneFrame, 'ended'],
  ]) {
    const states = [];
    await new Promise((resolve) => {
      const camera = startCamera(t, { source }, (report) => {
        states.push(report.state);
        if (report.state === state) resolve(Promise.all([camera.stop(), camera.stop()]));
      });
    });
    t.equal(states.at(-1), state);
  }
});

t.test('the loop stops expecting frames of a file that has ended', async (t) => {
  const interruptions = t.capture(loop, 'interrupt', loop.interrupt);
  const camera = startCamera(t, { source: oneFrame }, () => {});
  await until('the loop to be told', () => interruptions.calls.length > 0);
  t.same(interruptions.args(), [[camera.id]]);
});

t.test('a very short file does not loop at full speed', async (t) => {
  const starts = [];
  startCamera(t, { source: oneFrame, loop: true }, () => starts.push(performance.now()));
  await until('six passes', () => starts.length >= 6);
  t.ok(starts[5] - starts[0] > 400);
});

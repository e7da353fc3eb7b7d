import t from 'tap';
import { runCli, startCli } from '../support/cli.js';
import { encodeClip } from '../support/clips.js';
import { freePort } from '../support/ports.js';
import { sceneBoxes, showsScene } from '../support/scene.js';
import { until } from '../support/wait.js';

const env = { STEADYFRAME_LATENCY__WAKE: 'off', STEADYFRAME_DEVICE_ID: 'rig' };

/** The printed detections, read back. */
function printedFrames(stdout, size) {
  return [...stdout.matchAll(/^steadyframe\/rig\/cameras\/demo\/detections {2}frame (\d+) (.*)$/gm)].map(
    ([, frame, rest]) => ({
      ...size,
      frame: Number(frame),
      detections: [...rest.matchAll(/(\w+) [\d.]+ (\[.*?\])/g)].map(([, label, box]) => ({
        label,
        box: JSON.parse(box),
      })),
    }),
  );
}

t.jobs = 2;

t.test('it prints detections that match where the shapes are', async (t) => {
  const { status, stdout, stderr } = await runCli(t, ['demo', '--seconds', '2'], { STEADYFRAME_DEVICE_ID: 'rig' });
  t.equal(status, 0);
  const frames = printedFrames(stdout, { width: 640, height: 480 });
  t.ok(frames.length > 0 && frames.every((payload) => showsScene(payload, payload.frame / 10)));
  const lines = stdout.trim().split('\n');
  t.ok(lines.every((line) => line.startsWith('steadyframe/rig/')));
  t.equal(lines.at(-1), 'steadyframe/rig/status  offline');
  t.match(stderr, 'this is a test model');
});

t.test('its counts equal what the shapes did', async (t) => {
  const demo = startCli(t, ['demo'], env);
  // By then the square has crossed twice and the others once, and none is near the line.
  await until('frame 70', () => /frame ([7-9]\d|\d{3})/.test(demo.stdout));
  demo.child.kill('SIGINT');
  const { stdout } = await demo.ended;
  const size = { width: 640, height: 480 };
  const lastFrame = printedFrames(stdout, size).at(-1).frame;
  const [, ...totals] = [...stdout.matchAll(/line middle in: (.*); out: (.*)/g)].at(-1);
  for (const label of Object.keys(sceneBoxes(size, 0))) {
    const crossingsBy = (frames) => {
      const centres = Array.from({ length: frames + 1 }, (_, frame) => sceneBoxes(size, frame / 10)[label][0] + 48);
      const turns = centres.filter((x, frame) => frame > 0 && x > 320 !== centres[frame - 1] > 320);
      return [turns.filter((x) => x > 320).length, turns.filter((x) => x <= 320).length].join();
    };
    const counted = totals.map((text) => new RegExp(`(\\d+) ${label}`).exec(text)?.[1] ?? 0).join();
    // On a busy machine the demo may stop later, while a shape is still within the margin.
    t.ok([crossingsBy(lastFrame), crossingsBy(lastFrame - 6)].includes(counted), `${label}: ${counted}`);
  }
});

t.test('it ends with its video', async (t) => {
  const clip = await encodeClip(t, { seconds: 1 });
  const { status, stdout } = await runCli(t, ['demo', clip, '--model', 'test-scene'], env);
  t.equal(status, 0);
  t.match(stdout, 'cameras/demo/status  ended');
  const [first] = printedFrames(stdout, { width: 320, height: 240 });
  t.ok(showsScene(first, first.frame / 10));
});

t.test('it ends at Ctrl-C', async (t) => {
  const demo = startCli(t, ['demo'], env);
  await until('detections', () => demo.stdout.includes('/detections'));
  demo.child.kill('SIGINT');
  t.equal((await demo.ended).status, 0);
});

t.test('a source without frames is a failure', async (t) => {
  t.match(await runCli(t, ['demo', '/no/such.mp4'], env), { status: 1, stderr: /no such file/ });
  const source = `rtsp://admin:hunter2!@127.0.0.1:${await freePort()}/stream`;
  const { status, stdout, stderr } = await runCli(
    t,
    ['demo', source, '--model', 'test-scene', '--seconds', '0.1'],
    env,
  );
  t.equal(status, 1);
  t.match(stderr, /is lost: no connection.*no camera gave a frame/s);
  t.notMatch(stdout + stderr, 'hunter2');
});

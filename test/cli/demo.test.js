import t from 'tap';
import { runCli, startCli } from '../support/cli.js';
import { encodeClip } from '../support/clips.js';
import { freePort } from '../support/ports.js';
import { showsScene } from '../support/scene.js';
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

t.test('a source that gives nothing is a failure', async (t) => {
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

import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder, startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';
import { listenForNotices } from './notify-socket.js';

const SCENE = { source: 'test://', fps: 2 };

async function startService(t, config) {
  const broker = await startMosquitto(t);
  const notices = await listenForNotices(t);
  const env = { NOTIFY_SOCKET: notices.socket, WATCHDOG_USEC: '1000000' };
  const daemon = await startDaemon(t, broker, { cameras: { scene: SCENE }, ...config }, env);
  return { broker, notices, daemon };
}

t.test('a lost camera, a lost broker and a killed vision process are reported, and feed the watchdog', async (t) => {
  const cameras = { scene: SCENE, gone: { source: join(scratchFolder(t), 'gone.mp4') } };
  const { broker, notices, daemon } = await startService(t, { cameras });
  await notices.status(/^STATUS=Running test-scene on onnxruntime; cameras streaming: 1 of 2; broker connected$/);
  t.equal(notices.fields()[0], 'READY=1', 'it was ready before all that');

  const pid = await until('the vision process', () => daemon.health()?.vision.pid);
  t.notMatch(readFileSync(`/proc/${pid}/environ`, 'utf8'), /NOTIFY_SOCKET|WATCHDOG_/);
  await broker.stop();
  await notices.status(/1 of 2; broker unreachable$/);
  process.kill(pid, 'SIGKILL');
  await notices.status(/^STATUS=Failing: the vision process was ended by SIGKILL$/);
  await notices.feeds(2);

  daemon.child.kill('SIGTERM');
  t.equal((await daemon.ended).status, 0);
  await until('the last notice', () => notices.count('STOPPING=1'));
  t.strictSame(notices.fields().slice(-2), ['STATUS=Stopping', 'STOPPING=1']);
});

t.test('a model that is not there yet is waited for, with the cause in the status and in health', async (t) => {
  const path = join(scratchFolder(t), 'late.onnx');
  const { notices, daemon } = await startService(t, { model: { path } });
  await notices.status(/^STATUS=Failing: model .*late.onnx cannot be read/);
  await until('health', () => daemon.health()?.vision.last_failure?.includes('late.onnx'));
  await notices.feeds(2);
  copyFileSync(packagePath('assets/test-scene.onnx'), path);
  await until('detections', () => daemon.detections('scene').length > 0);
  t.equal(notices.count('READY=1'), 1);
});

t.test('a download that fails is tried again', async (t) => {
  // With a file in place of the state folder, it fails before anything is asked of the network.
  const blocked = join(scratchFolder(t), 'file');
  writeFileSync(blocked, '');
  const { notices, daemon } = await startService(t, { state_dir: blocked, model: { path: 'yolox-nano' } });
  await notices.status(/^STATUS=Waiting for the model: cannot download yolox-nano/);
  await until('a third try', () => daemon.stderr.includes('trying again in 1 s'));
  await notices.feeds(2);
  t.match(await until('health', () => daemon.health()?.vision.last_failure), 'cannot download');
  t.equal(notices.fields()[0], 'READY=1');
});

t.test('settings that do not fit the model end it with 78, and the status says why', async (t) => {
  const { notices, daemon } = await startService(t, { model: { path: 'test-scene', classes: ['unicorn'] } });
  t.equal((await daemon.ended).status, 78);
  t.match(await notices.status(/^STATUS=Stopped/), 'no class unicorn');
});

t.test('a file that the sandbox hides is explained', async (t) => {
  const { daemon } = await startService(t, { cameras: { clip: { source: '/home/nobody-here/clip.mp4' } } });
  t.ok(await until('the hint', () => daemon.stderr.includes('cameras.clip.source: the service cannot see home')));
});

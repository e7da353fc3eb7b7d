// The second half of gpu-check.sh: accuracy on the GPU against the CPU, and the daemon from a clip to a subscriber.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { median } from '../dist/common/statistics.js';
import { shareMatched } from '../test/support/boxes.js';
import { detect, startDaemon } from '../test/support/cli.js';
import { scorePayloads } from '../test/support/coco-score.js';
import { startMosquitto } from '../test/support/mosquitto.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const [data, video] = process.argv.slice(2);
const gpuModel = { path: `${data}/models/yolox_nano_fp16.torchscript`, input_size: '416x416' };
const onGpu = ['--model', gpuModel.path, '--input-size', gpuModel.input_size];
const onCpu = ['--model', `${data}/models/yolox_nano.onnx`];

async function checkAccuracy(t) {
  console.log('== Accuracy');
  const labels = JSON.parse(readFileSync(`${data}/images/annotations.json`, 'utf8'));
  const photos = labels.images.map(({ file_name }) => `${data}/images/${file_name}`);
  const score = async (model) =>
    scorePayloads(labels, await detect(t, [...model, '--min-score', '0.001', '--nms-iou', '0.65', ...photos])).map;
  const [gpu, cpu] = await Promise.all([score(onGpu), score(onCpu)]);
  console.log(`mAP on ${photos.length} photos: GPU ${gpu.toFixed(4)}, CPU ${cpu.toFixed(4)}`);
  assert.ok(Math.abs(gpu - cpu) <= 0.01);
}

async function checkDaemon(t) {
  console.log('== The daemon');
  const expected = await detect(t, [...onCpu, video]);
  const config = { model: gpuModel, latency: { wake: 'auto' }, cameras: { clip: { source: video } } };
  const daemon = await startDaemon(t, await startMosquitto(t), config);
  const over = () => daemon.health()?.cameras.clip.state === 'ended' || daemon.child.exitCode !== null;
  await until('the end of the clip', over, 600_000);
  process.stdout.write(daemon.stderr);

  const received = daemon.detections('clip');
  const share = shareMatched(received.map(({ frame, detections }) => [detections, expected[frame].detections]));
  const stages = Object.keys(received[0].latency_ms).map(
    (stage) => `${stage} ${median(received.map(({ latency_ms }) => latency_ms[stage]))}`,
  );
  console.log(
    `${received.length} of ${expected.length} frames reached the subscriber; ${(100 * share).toFixed(1)}% of the CPU's boxes match`,
  );
  console.log(`median ms: ${stages.join(', ')}; first frame ${received[0].latency_ms.total}`);
  console.log(`wake: ${JSON.stringify(daemon.health().wake)}`);
  assert.equal(daemon.health().backend, 'torch');
  assert.ok(received.length >= 0.95 * expected.length && share >= 0.95);
  assert.doesNotMatch(daemon.stderr, /without a CUDA graph/);
  daemon.child.kill('SIGTERM');
  assert.equal((await daemon.ended).status, 0);
}

await runScript(async (t) => {
  await checkAccuracy(t);
  await checkDaemon(t);
});

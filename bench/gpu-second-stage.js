// A detector and a classifier on 8 crops of each frame, in the real daemon, beside the two bare networks and tuned Python.
import { execFileSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { packagePath } from '../dist/common/package.js';
import { median, round } from '../dist/common/statistics.js';
import { scratchFolder } from '../test/support/cli.js';
import {
  DEVICES,
  decodedCamera,
  latencyOf,
  startBareNetwork,
  startBroker,
  startPausedDaemon,
  writeFrames,
} from './gpu-rig.js';
import { startPython } from './peers/python.js';
import { runScript } from './script.js';

const CROPS = 8;
const GAP_MS = 33;

const flags = program
  .argument('<photos...>', `photos with at least ${CROPS} objects each`)
  .requiredOption('--model <file>', 'YOLOX-nano as TorchScript')
  .option('--seconds <seconds>', 'time for each row', Number, 10)
  .parse()
  .opts();
const model = { path: resolve(flags.model), input_size: '416x416' };

await runScript(async (t) => {
  const broker = await startBroker(t);
  const frames = await writeFrames(t, program.args);
  const classifier = {
    path: join(scratchFolder(t), 'resnet18.torchscript'),
    input_size: '224x224',
    family: 'classifier',
  };
  execFileSync('python3', [packagePath('bench/peers/trace_classifier.py'), classifier.path], { stdio: 'inherit' });
  const config = {
    model,
    models: { kind: classifier },
    cameras: { one: { ...decodedCamera(frames), secondary: { kind: { max_crops: CROPS } } } },
    // `auto` would measure while the others are loading.
    latency: { wake: 'whole' },
  };
  const isClassified = ({ detections }) => detections.some(({ attributes }) => attributes);
  const startAllOn = (device) =>
    Promise.all([
      device,
      startBareNetwork(t, device, model),
      startBareNetwork(t, device, classifier, CROPS),
      startPausedDaemon(t, broker, device, config, isClassified),
    ]);
  const [python, ...rigs] = await Promise.all([
    startPython(t, 'second_stage.py', [model.path, 416, classifier.path, ...frames]),
    ...Object.values(DEVICES).map(startAllOn),
  ]);

  const rows = {};
  for (const [device, timeDetector, timeClassifier, daemon] of rigs) {
    const { results, health } = await daemon.record(flags.seconds);
    const latency = latencyOf({ results: results.filter(({ detections }) => detections.length >= CROPS), health });
    const [detector, crops] = [await timeDetector(), await timeClassifier(CROPS)];
    rows[device.title] = {
      detector: round(detector, 3),
      classifier: round(crops, 3),
      ratio: round(latency.p50 / (detector + crops), 3),
      ...latency,
    };
  }
  for (const { name, run } of python) {
    const samples = await run(GAP_MS, Math.ceil((1000 * flags.seconds) / GAP_MS / python.length));
    rows[`Python, ${name}`] = { p50: round(median(samples.map(({ totalMs }) => totalMs)), 3), frames: samples.length };
  }
  console.table(rows);
});

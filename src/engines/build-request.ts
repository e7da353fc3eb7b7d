import { UserError } from '../common/errors.js';
import { WorkerDied, type WorkerOptions } from '../common/subprocess/worker-client.js';
import { excerpt } from '../common/text.js';
import type { ModelFile } from '../models/model-file.js';
import type { ModelSettings } from '../models/settings.js';
import { type BuildOptions, choosePrecision } from './build-options.js';
import type { OnnxFacts } from './onnx-facts.js';
import { callEngineWorker } from './worker-client.js';

/** The engine that a model needs on this device. */
export interface BuildRequest {
  model: ModelFile;
  settings: ModelSettings;
  onnx: OnnxFacts;
  buildOptions: BuildOptions;
}

export class NoGpu extends UserError {}

function shapesFor({ openInputs }: OnnxFacts, file: string): string {
  // trtexec splits its list at these, with no way to escape them.
  const awkward = openInputs.find(({ name }) => /[,']/.test(name));
  if (awkward)
    throw new UserError(
      'engine_failed',
      `trtexec cannot be told the size of ${excerpt(awkward.name)}`,
      `export ${file} with fixed sizes`,
    );
  return openInputs.map(({ name, shape }) => `${name}:${shape.join('x')}`).join(',');
}

export async function createBuildRequest(
  model: ModelFile,
  settings: ModelSettings,
  asker: WorkerOptions,
): Promise<BuildRequest> {
  const survey = await callEngineWorker('survey', { file: model.file, inputSize: settings.input_size }, asker).catch(
    (error) => {
      if (!(error instanceof WorkerDied)) throw error;
      return { noGpu: `the tensorrt back end cannot start (${error.message}); look in \`sudo dmesg\` for the reason` };
    },
  );
  if ('noGpu' in survey) throw new NoGpu('engine_failed', survey.noGpu);
  const { gpu, onnx } = survey;
  const precision = choosePrecision(gpu, onnx.quantised, settings.precision === 'fp32');
  const buildOptions = { modelSha256: onnx.sha256, gpu, precision, shapes: shapesFor(onnx, model.file) };
  return { model, settings, onnx, buildOptions };
}

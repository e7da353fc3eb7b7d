import { UserError } from '../errors.js';
import { excerpt } from '../log/printable.js';
import type { ModelFile } from '../model/model-file.js';
import type { ModelSettings } from '../model/settings.js';
import { type Asker, ask, NoReply } from './ask.js';
import type { OnnxFacts } from './onnx-facts.js';
import { choosePrecision, type Recipe } from './recipe.js';

/** The engine that a model needs on this device. */
export interface Order {
  model: ModelFile;
  settings: ModelSettings;
  onnx: OnnxFacts;
  recipe: Recipe;
}

export class NoGpu extends UserError {}

function shapesFor({ openInputs }: OnnxFacts, file: string): string {
  // trtexec splits its list at these, with no way to escape them.
  const awkward = openInputs.find(({ name }) => /[,']/.test(name));
  if (awkward)
    throw new UserError(`trtexec cannot be told the size of ${excerpt(awkward.name)}; export ${file} with fixed sizes`);
  return openInputs.map(({ name, shape }) => `${name}:${shape.join('x')}`).join(',');
}

export async function placeOrder(model: ModelFile, settings: ModelSettings, asker: Asker): Promise<Order> {
  const survey = await ask('survey', { file: model.file, inputSize: settings.input_size }, asker).catch((error) => {
    if (!(error instanceof NoReply)) throw error;
    return { noGpu: `the tensorrt back end cannot start (${error.message}); look in \`sudo dmesg\` for the reason` };
  });
  if ('noGpu' in survey) throw new NoGpu(survey.noGpu);
  const { gpu, onnx } = survey;
  const precision = choosePrecision(gpu, onnx.quantised, settings.precision === 'fp32');
  const recipe = { modelSha256: onnx.sha256, gpu, precision, shapes: shapesFor(onnx, model.file) };
  return { model, settings, onnx, recipe };
}

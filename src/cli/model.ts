import type { Command } from 'commander';
import { labelledLines, type Row } from '../columns.js';
import { loadSettings } from '../config/load.js';
import { tryReadyEngine } from '../engine/foreground.js';
import { printable } from '../log/printable.js';
import { locateModel } from '../model/catalogue.js';
import type { DetectorPlan } from '../model/detector-spec.js';
import { explainPlan } from '../model/explain.js';
import { UnsupportedModel } from '../model/recognise.js';
import { describeTensors } from '../model/tensors.js';
import { loadAddon } from '../vision/addon.js';
import { type Inspection, inspectModel } from '../vision/inspection.js';
import { type ModelFlags, modelOverrides, openContext, withModelFlags } from './context.js';

const MOST_VALUE_LENGTH = 100;

function notesOf({ plan, metadata }: Inspection): string[] {
  const plugIn = metadata.get('graph.plugin');
  const needsEngine = `it uses TensorRT's ${plugIn}, so it runs only as an engine and was not tried`;
  return [...(plan?.cautions ?? []), ...(plugIn ? [needsEngine] : [])];
}

function asText(file: string, found: Inspection): string {
  const { sha256, inputs, outputs, metadata, plan, ranOn } = found;
  const shorten = (text: string): string =>
    text.length > MOST_VALUE_LENGTH ? `${text.slice(0, MOST_VALUE_LENGTH)}...` : text;
  const rows: Row[] = [
    ['File', file],
    ['SHA-256', sha256],
    ...inputs.map((tensor): Row => ['Input', describeTensors([tensor])]),
    ...outputs.map((tensor): Row => ['Output', describeTensors([tensor])]),
    ...[...metadata].map(([key, value], index): Row => [index === 0 ? 'Metadata' : '', shorten(`${key}: ${value}`)]),
    ...(plan ? explainPlan(plan, outputs) : []),
    ['Ran on', ranOn],
    ...notesOf(found).map((note): Row => ['Note', note]),
  ];
  return labelledLines(rows).map(printable).join('\n');
}

function readingOf({ contract, spec: { input, output }, inputSize, labels }: DetectorPlan): object {
  return {
    family: contract.family.name,
    known_by: contract.evidence,
    input_size: inputSize,
    fit: input.fit,
    channel_order: input.channelOrder,
    channels_last: input.interleaved,
    pixel_scale: input.pixelScale,
    mean: input.mean,
    deviation: input.deviation,
    rows: output.rows,
    boxes: output.coding,
    normalised: output.normalised,
    logits: output.logits,
    nms: !contract.family.noNms,
    labels: labels.names.map((name) => name || null),
    labels_from: labels.source,
  };
}

function asJson(file: string, found: Inspection): string {
  const { sha256, inputs, outputs, metadata, plan, ranOn, problem } = found;
  return JSON.stringify({
    schema: 1,
    file,
    sha256,
    inputs,
    outputs,
    metadata: Object.fromEntries(metadata),
    reading: plan && readingOf(plan),
    ran_on: ranOn,
    notes: notesOf(found),
    problem: problem?.message ?? null,
    candidates: problem instanceof UnsupportedModel ? problem.candidates : [],
  });
}

async function inspect(given: string | undefined, flags: ModelFlags & { json?: boolean }): Promise<void> {
  const overrides = modelOverrides({ ...flags, model: given ?? flags.model });
  const settings = loadSettings({ file: flags.config, env: process.env, needsCameras: false, overrides });
  const { log } = openContext(settings);
  const addon = loadAddon();
  const { name, file } = await locateModel(settings.model.path, settings.state_dir, log);
  await tryReadyEngine({ name, file }, settings, log);
  const found = await inspectModel(addon, file, settings.model);
  // Of a file that is no model, the problem is all that there is to say.
  if (flags.json || found.inputs.length > 0) console.log(flags.json ? asJson(file, found) : asText(file, found));
  if (found.problem) throw found.problem;
}

export function addModelCommand(program: Command): void {
  const model = program.command('model').description('look into a model file');
  withModelFlags(model.command('inspect'))
    .description('say what a model is, and how it will be fed and read')
    .argument('[file]', "a model file or a name from the catalogue (default: the config's model)")
    .option('--json', 'print the findings as JSON')
    .action(inspect);
}

import type { Problem } from '../../common/errors.js';
import { problemOf } from '../../common/errors.js';
import { labelledLines, printable, type Row } from '../../common/text.js';
import type { DetectorSetup } from '../../models/detector-spec.js';
import { explainDetector } from '../../models/explain.js';
import { UnsupportedModel } from '../../models/recognise.js';
import type { ModelSettings } from '../../models/settings.js';
import { describeTensors } from '../../models/tensors.js';
import { loadAddon } from '../../vision/addon.js';
import { type Inspection, inspectModel } from '../../vision/detector/inspection.js';

const MOST_VALUE_LENGTH = 100;

function notesOf({ plan, metadata }: Inspection): string[] {
  const plugIn = metadata.get('graph.plugin');
  const needsEngine = `it uses TensorRT's ${plugIn}, so it runs only as an engine and was not tried`;
  return [...(plan?.warnings ?? []), ...(plugIn ? [needsEngine] : [])];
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
    ...(plan ? explainDetector(plan, outputs) : []),
    ['Ran on', ranOn],
    ...notesOf(found).map((note): Row => ['Note', note]),
  ];
  return labelledLines(rows).map(printable).join('\n');
}

function readingOf({ format, spec: { input, output }, inputSize, labels }: DetectorSetup): object {
  return {
    family: format.family.name,
    known_by: format.evidence,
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
    nms: !format.family.noNms,
    labels: labels.names.map((name) => name || null),
    labels_from: labels.source,
  };
}

function inspectionAsJson(file: string, found: Inspection): string {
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

export interface InspectionReport {
  output: string | null;
  problem: Problem | null;
}

export async function reportOnModel(about: {
  file: string;
  settings: ModelSettings;
  json: boolean;
}): Promise<InspectionReport> {
  const { file, settings, json } = about;
  const found = await inspectModel(loadAddon(), file, settings);
  const { inputs, problem } = found;
  return {
    // Of a file that is no model, the problem is all that there is to say.
    output: json ? inspectionAsJson(file, found) : inputs.length > 0 ? asText(file, found) : null,
    problem: problem && problemOf(problem),
  };
}

import { UserError } from '../common/errors.js';
import type { Family, Pixels } from './families.js';
import type { ConstantInput, PictureInput } from './inputs.js';
import { type Labels, numbered, resolveLabels, wantedClasses } from './labels.js';
import { MAX_CLASSES, type OutputTable } from './layouts.js';
import type { ModelFormat } from './recognise.js';
import type { ModelSettings } from './settings.js';

/** All that the addon needs to feed a network and read it. */
export interface DetectorSpec {
  input: PictureInput & Pixels;
  constants: ConstantInput[];
  output: OutputTable & {
    classes: number;
    coding: Family['coding'];
    normalised: boolean;
    firstClass: number;
    logits: boolean;
    everyClass: boolean;
  };
  minScore: number;
  nmsIou: number;
  maxDetections: number;
  /** The most boxes that the network can give, if it selects them itself. Otherwise 0. */
  networkLimit: number;
  wantedClasses: boolean[];
}

export interface DetectorSetup {
  format: ModelFormat;
  spec: DetectorSpec;
  /** As WxH. */
  inputSize: string;
  labels: Labels;
  /** A name for every id that the addon can give. */
  labelOfId: string[];
  /** What the user should know. */
  warnings: string[];
}

/** A network that takes bytes scales them itself. */
const AS_THEY_ARE = { pixelScale: 1, mean: [0, 0, 0], deviation: [1, 1, 1] } satisfies Partial<Pixels>;
const SUPPRESS_NOTHING = 1;

function countIn(metadata: Map<string, string>, key: string): number | null {
  const count = Number(metadata.get(key));
  return Number.isInteger(count) && count > 0 ? count : null;
}

function labelWarnings({ unchecked, source }: Labels): string[] {
  return unchecked && source === 'numbers'
    ? ['it does not state its classes, so they are numbered; set model.labels to their names, or to coco']
    : [];
}

export function describeDetector({ format, inputSize, labels }: DetectorSetup): string {
  return `${format.family.name}, ${inputSize}, ${labels.names.filter(Boolean).length || 'numbered'} classes`;
}

export function filterSpec(settings: ModelSettings, family: Family, labelOfId: string[]) {
  return {
    minScore: settings.min_score,
    nmsIou: family.noNms ? SUPPRESS_NOTHING : settings.nms_iou,
    maxDetections: settings.max_detections,
    wantedClasses: wantedClasses(settings.classes, labelOfId),
  };
}

export function setUpDetector(
  file: string,
  format: ModelFormat,
  metadata: Map<string, string>,
  settings: ModelSettings,
): DetectorSetup {
  const { family, picture, table, constants } = format;
  const inputSize = `${picture.size.width}x${picture.size.height}`;
  if (settings.input_size !== 'auto' && inputSize !== settings.input_size) {
    throw new UserError(
      'bad_model',
      `model ${file} takes only ${inputSize}, not ${settings.input_size}`,
      `set model.input_size to auto`,
    );
  }
  const labels = resolveLabels(settings.labels, metadata, table.classes, family);
  // Where names cannot be checked, a class past the last of them shows by its number and is not lost.
  const classes = labels.unchecked ? MAX_CLASSES : labels.names.length;
  const labelOfId = Array.from({ length: classes }, (_, id) => labels.names[id] ?? numbered(id));
  const spec = {
    input: { ...picture, ...family.pixels, ...(picture.type === 'uint8' && AS_THEY_ARE) },
    constants,
    output: {
      ...table,
      classes,
      coding: family.coding,
      normalised: family.normalised ?? false,
      firstClass: family.background === 'first' ? 1 : 0,
      logits: family.logits ?? false,
      everyClass: family.logits ?? false,
    },
    ...filterSpec(settings, family, labelOfId),
    networkLimit: family.noNms ? Math.min(table.rows, countIn(metadata, 'graph.max_boxes') ?? table.rows) : 0,
  };
  return { format, spec, inputSize, labels, labelOfId, warnings: labelWarnings(labels) };
}

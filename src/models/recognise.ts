import { UserError } from '../common/errors.js';
import type { Size } from '../common/geometry.js';
import { excerpt } from '../common/text.js';
import { FAMILIES, type Family, isAlias } from './families.js';
import { stepKey } from './graph-facts.js';
import { type ConstantInput, findPicture, MAX_INPUT_SIDE, type PictureInput, sizeConstants } from './inputs.js';
import { countOfOwnClasses } from './labels.js';
import { gridCells, MAX_CLASSES, type OutputTable, readOutputs } from './layouts.js';
import { describeTensors, elementCount, type NetworkInfo } from './tensors.js';

interface Reading {
  family: Family;
  table: OutputTable;
}

export type Evidence = 'setting' | 'metadata' | 'names' | 'shape';

/** How a network is fed and read. */
export interface ModelFormat extends Reading {
  evidence: Evidence;
  picture: PictureInput;
  constants: ConstantInput[];
}

/** The network loads, but is no detector that we can read. The benchmark can time it all the same. */
export class UnsupportedModel extends UserError {
  /** Families that the user could name. */
  readonly candidates: string[];

  constructor(message: string, candidates: string[] = []) {
    super('bad_model', message);
    this.candidates = candidates;
  }
}

/** Coarser steps leave too few scores between 0 and 1 to rank boxes, or to apply a threshold. */
const MAX_SCORE_STEP = 0.1;
const MAX_LOGIT_STEP = 1;

const KIND_OF_TASK = new Map([
  ['segment', 'a segmentation model'],
  ['pose', 'a pose model'],
  ['obb', 'a model of rotated boxes'],
  ['classify', 'a classifier'],
]);

function taskOf({ outputs }: NetworkInfo, metadata: Map<string, string>): string {
  const stated = metadata.get('task');
  if (stated) return stated;
  const named = (pattern: RegExp): boolean => outputs.some(({ name }) => pattern.test(name));
  if (metadata.has('kpt_shape') || named(/keypoint|kpts/i)) return 'pose';
  const hasPrototypes =
    outputs.length === 2 &&
    outputs
      .map(({ shape }) => shape.length)
      .sort()
      .join() === '3,4';
  if (hasPrototypes || named(/mask|proto/i)) return 'segment';
  const [only, ...others] = outputs;
  return only && others.length === 0 && elementCount(only) === Math.max(...only.shape) ? 'classify' : 'detect';
}

function isGrid(rows: number, size: Size, rowsPerCell = [1, 3]): boolean {
  return gridCells(size).some((cells) => rowsPerCell.includes(rows / cells));
}

function hasUsualRows({ family: { rowsPerCell }, table: { rows } }: Reading, size: Size): boolean {
  if (!rowsPerCell) return true;
  return rowsPerCell.length > 0 ? isGrid(rows, size, rowsPerCell) : !isGrid(rows, size);
}

/** Those that score highest, if any scores at all. */
function best(readings: Reading[], scoreOf: (reading: Reading) => number): Reading[] {
  const highest = Math.max(...readings.map(scoreOf));
  return readings.filter((reading) => highest > 0 && scoreOf(reading) === highest);
}

/** Of the readings that the outputs allow, those that the evidence leaves. It is null where it proves none of them. */
function narrow(
  readings: Reading[],
  network: NetworkInfo,
  picture: PictureInput,
  metadata: Map<string, string>,
): { left: Reading[]; evidence: Evidence | null } {
  const ownClasses = countOfOwnClasses(metadata);
  const usual = readings.filter((reading) => hasUsualRows(reading, picture.size));
  // The right number of classes makes up for unusual rows.
  const plausible =
    [
      usual.filter(({ table }) => ownClasses !== null && (table.classes ?? ownClasses) === ownClasses),
      readings.filter(({ table }) => ownClasses !== null && table.classes === ownClasses),
    ].find((group) => group.length > 0) ?? usual;

  const matches = (mark: Record<string, RegExp>): boolean =>
    Object.entries(mark).every(([key, pattern]) => pattern.test(metadata.get(key) ?? ''));
  const marksOf = ({ family }: Reading): number =>
    Math.max(0, ...(family.marks ?? []).filter(matches).map((mark) => Object.keys(mark).length));
  const hasNeeds = ({ family }: Reading): boolean => family.needs?.some(matches) ?? true;
  const hasNames = ({ family: { names } }: Reading): boolean =>
    names?.[0].test(network.inputs[picture.tensor]?.name ?? '') === true &&
    network.outputs.some(({ name }) => names[1].test(name));

  const architecture = metadata.get('graph.architecture');
  if (architecture) {
    const own = plausible.filter(({ family }) => family.architecture === architecture);
    const proven = own.filter(
      (each) => each.family.knownBy && hasNeeds(each) && (!each.family.names || hasNames(each)),
    );
    return proven.length > 0 ? { left: proven, evidence: 'metadata' } : { left: own, evidence: null };
  }

  const named = plausible.filter((reading) => reading.family.knownBy && hasNames(reading));
  // An exponential in the graph is common outside YOLOX too, so names that belong to another family outweigh it.
  const marked = best(plausible, (each) => (each.family.names && named.length && !hasNames(each) ? 0 : marksOf(each)));
  if (marked.length > 0) return { left: marked, evidence: 'metadata' };
  const byNames = named.filter(({ family }) => family.knownBy !== 'metadata');
  if (byNames.some(hasNeeds)) return { left: byNames.filter(hasNeeds), evidence: 'names' };
  if (byNames.length > 0) return { left: named, evidence: null };
  const byShape = plausible.filter(({ family }) => family.knownBy === 'shape');
  // Six columns are one class to some families, and a class's id to others.
  const isPlain = byShape.length === 1 && plausible.every(({ table }) => table.classes !== null);
  return isPlain ? { left: byShape, evidence: 'shape' } : { left: plausible, evidence: null };
}

function namesOf(readings: Reading[]): string[] {
  return [...new Set(readings.filter(({ family }) => !isAlias(family)).map(({ family }) => family.name))];
}

/** Goes by the setting, then metadata, then tensor names, then shape. It never guesses between two readings. */
export function recognise(
  file: string,
  network: NetworkInfo,
  metadata: Map<string, string>,
  wanted: string,
): ModelFormat {
  const refuse = (reason: string, fix: string, candidates?: string[]): UnsupportedModel => {
    const tensors = `takes ${describeTensors(network.inputs)}; gives ${describeTensors(network.outputs)}`;
    return new UnsupportedModel(`model ${file} ${reason} (${tensors}); ${fix}`, candidates);
  };

  const task = taskOf(network, metadata);
  if (task !== 'detect') {
    const kind = KIND_OF_TASK.get(task) ?? `made for the task "${excerpt(task, 40)}"`;
    throw refuse(`is ${kind}, not a detector of upright boxes`, 'export a detection model');
  }
  const picture = findPicture(network.inputs);
  if (!picture) {
    const reason = `does not take one colour picture of at most ${MAX_INPUT_SIDE} pixels a side`;
    throw refuse(reason, 'export it with a batch of 1, three channels and float32 or float16');
  }
  const constants = sizeConstants(network.inputs, picture);
  if (!constants) throw refuse('takes more than a picture and its size', 'export it with the picture alone');
  if (network.outputs.some(({ shape }) => shape.some((side) => side < 0))) {
    throw refuse('has outputs of open size', 'export it with a fixed size, and without NMS');
  }

  const readings = FAMILIES.flatMap((family) => {
    const table = constants.length === (family.takesSize ? 1 : 0) && readOutputs(family, network.outputs, picture.size);
    return table ? [{ family, table }] : [];
  });
  const { left, evidence } = narrow(readings, network, picture, metadata);
  const candidates = namesOf(left);
  const choose = (names: string[]): string =>
    `set model.family to ${names.length > 1 ? 'one of ' : ''}${names.join(', ')}, ` +
    'but only if docs/models.md lists its exporter for that family, as any other model would be misread';
  const documented = `docs/models.md lists the exports that work, which have at most ${MAX_CLASSES} classes`;
  const architecture = metadata.get('graph.architecture');

  const accept = (reading: Reading, evidence: Evidence): ModelFormat => {
    if (reading.family.name === 'deepstream' && evidence !== 'setting' && metadata.has('graph.class_score')) {
      throw refuse(
        "is a one-class YOLOv7, whose scores DeepStream-Yolo's exporter multiplies by an untrained value, often 0.5",
        "export it with YOLOv7's own export.py and --grid",
      );
    }
    const { name = '' } = network.outputs[reading.table.scores.tensor] ?? {};
    const step = Number(metadata.get(stepKey(name)));
    if (!(step > (reading.family.logits ? MAX_LOGIT_STEP : MAX_SCORE_STEP))) {
      return { ...reading, picture, constants, evidence };
    }
    throw refuse(
      `cannot give usable scores, as ${excerpt(name)} is quantised in steps of ${step}`,
      "quantise it again without the head's last nodes (nodes_to_exclude in ONNX Runtime), or use the float model",
    );
  };

  const named = wanted === 'auto' ? metadata.get('steadyframe_family') : wanted;
  if (named !== undefined) {
    // Unusual rows are the user's business, unless they are just what another family has.
    const hasRival = left.some(({ table }) => (table.classes ?? 0) < table.rows);
    const isMisnamed = ({ family, table: { rows } }: Reading): boolean =>
      architecture && left.length > 0
        ? family.architecture !== architecture
        : family.rowsPerCell !== undefined &&
          hasRival &&
          isGrid(rows, picture.size) === (family.rowsPerCell.length === 0);
    const reading = readings.find((each) => each.family.name === named && (left.includes(each) || !isMisnamed(each)));
    if (reading) return accept(reading, wanted === 'auto' ? 'metadata' : 'setting');
    const fix = candidates.length > 0 ? choose(candidates) : documented;
    throw refuse(`is not a ${excerpt(named)} detector`, fix, candidates);
  }

  const [reading, ...others] = left;
  if (!reading && architecture) {
    throw refuse(`has the layers of ${excerpt(architecture)}, and no family reads this export of it`, documented);
  }
  if (!reading) {
    const unusual = namesOf(readings);
    throw refuse('is of no family that can be recognised', unusual.length > 0 ? choose(unusual) : documented, unusual);
  }
  if (others.length === 0 && evidence) return accept(reading, evidence);
  throw refuse('does not show what pixels it takes and how its boxes are to be read', choose(candidates), candidates);
}

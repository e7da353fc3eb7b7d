import { UserError } from '../errors.js';
import { FAMILIES, FAMILY_NAMES, type Family, gridCells, readShape } from './families.js';
import { describeTensors, type NetworkInfo, type Size, type TensorInfo } from './tensors.js';

type FloatType = 'float32' | 'float16';

/** How a network is fed and read. */
export interface Contract {
  family: Family;
  inputSize: Size;
  inputType: FloatType;
  outputType: FloatType;
  rows: number;
  classes: number;
}

export interface DetectorSpec extends Contract {
  minScore: number;
  nmsIou: number;
  maxDetections: number;
  wantedClasses: boolean[];
}

/** The network loads, but is no detector that we can read. The benchmark can time it all the same. */
export class UnsupportedModel extends UserError {}

const MAX_CLASSES = 2000;
const MAX_INPUT_SIDE = 4096;
/** One class in YOLOX's layout looks exactly like several other exports. */
const AMBIGUOUS_ROW_LENGTH = 6;

function isFloat(tensor: TensorInfo): tensor is TensorInfo & { type: FloatType } {
  return tensor.type === 'float32' || tensor.type === 'float16';
}

/** `declared`: the user or the model named the family, so the shape has only to be possible. */
function fit(family: Family, shape: number[], size: Size, declared: boolean): { rows: number; classes: number } | null {
  const read = readShape(family.layout, shape);
  if (!read || read.classes > MAX_CLASSES) return null;
  if (read.rows === gridCells(size)) return declared || shape[2] !== AMBIGUOUS_ROW_LENGTH ? read : null;
  // Boxes in pixels need no grid, so heads with other strides work too, unless the "classes" are plainly the grid.
  const isRowPerBox = shape[2] === AMBIGUOUS_ROW_LENGTH || (shape[1] ?? 0) % gridCells(size) === 0;
  return declared && family.layout === 'pixel_columns' && !isRowPerBox ? read : null;
}

export function recognise(file: string, network: NetworkInfo, metadata: Map<string, string>, wanted: string): Contract {
  const refuse = (reason: string): UnsupportedModel =>
    new UnsupportedModel(
      `model ${file} ${reason} (takes ${describeTensors(network.inputs)}; gives ${describeTensors(network.outputs)}); ` +
        `use a detection export, without NMS, of one of ${FAMILY_NAMES.join(', ')}, and name it in model.family`,
    );

  const task = metadata.get('task') ?? 'detect';
  if (task !== 'detect') throw refuse(`was exported for the task "${task}"`);
  const [input, ...otherInputs] = network.inputs;
  const [output, ...otherOutputs] = network.outputs;
  if (!input || !output || otherInputs.length + otherOutputs.length > 0 || !isFloat(input) || !isFloat(output)) {
    throw refuse('does not have one floating-point input and one such output');
  }
  const [batch, channels, height = 0, width = 0] = input.shape;
  if (input.shape.length !== 4 || batch !== 1 || channels !== 3 || Math.max(width, height) > MAX_INPUT_SIDE) {
    throw refuse(`does not take one colour picture of at most ${MAX_INPUT_SIDE} pixels a side`);
  }

  const inputSize = { width, height };
  const named = wanted === 'auto' ? metadata.get('steadyframe_family') : wanted;
  for (const family of FAMILIES.filter(({ name }) => named === undefined || name === named)) {
    const read = fit(family, output.shape, inputSize, named !== undefined);
    if (read) return { family, inputSize, inputType: input.type, outputType: output.type, ...read };
  }
  throw refuse(named === undefined ? 'is of no family that can be recognised' : `is not a ${named} detector`);
}

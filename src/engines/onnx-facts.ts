import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { messageOf, UserError } from '../common/errors.js';
import { excerpt } from '../common/text.js';
import { sizeInMetadata } from '../models/inputs.js';
import { checksumOf, hashModel } from '../models/model-file.js';
import { readOnnxFile } from '../models/onnx-metadata.js';
import { parseSize, type TensorInfo } from '../models/tensors.js';
import { fixedInput } from '../vision/networks/onnxruntime.js';

/** What a build has to know of an ONNX file. */
export interface OnnxFacts {
  /** Of the file, and of its weights where they lie beside it. */
  sha256: string;
  quantised: boolean;
  /** It has nodes that only TensorRT knows, so the CPU can neither serve nor give outputs to compare with. */
  needsTensorRt: boolean;
  /** The inputs with a size that the file leaves open, in the shape that the CPU back end gives them. */
  openInputs: TensorInfo[];
}

export async function readOnnxFacts(file: string, inputSize: string): Promise<OnnxFacts> {
  const hashes = [await hashModel(file)];
  const { inputs, metadata, operators, weightFiles } = await readOnnxFile(file);
  for (const name of weightFiles) {
    const refuse = (error: unknown): never => {
      throw new UserError(
        'engine_failed',
        `model ${file} keeps its weights in ${excerpt(name)}, which cannot be read (${messageOf(error)})`,
        `copy that file beside it`,
      );
    };
    hashes.push(await checksumOf(join(dirname(file), name)).catch(refuse));
  }
  const size = parseSize(inputSize) ?? sizeInMetadata(metadata);
  return {
    sha256: hashes.reduce((all, next) => createHash('sha256').update(all).update(next).digest('hex')),
    quantised: operators.has('QuantizeLinear') || operators.has('DequantizeLinear'),
    needsTensorRt: metadata.has('graph.plugin'),
    openInputs: inputs.filter(({ shape }) => shape.includes(-1)).map((input) => fixedInput(file, input, size)),
  };
}

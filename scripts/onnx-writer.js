import { ONNX_MODEL, ONNX_TYPES } from '../dist/models/onnx-format.js';
import { ARRAY_OF_TYPE } from '../dist/models/tensor-values.js';

export const TYPES = ONNX_TYPES;
const ATTRIBUTE_TYPES = { int: 2, ints: 7 };

function describeValue(name, shape, type) {
  const dim = shape.map((side) => (typeof side === 'string' ? { dimParam: side } : { dimValue: side }));
  return { name, type: { tensorType: { elemType: TYPES[type], shape: { dim } } } };
}

/** Builds a network for opset 12. Each method gives the name of the value that it made. */
export class OnnxGraph {
  #graph = { name: 'network', node: [], initializer: [], input: [], output: [] };

  input(name, shape, type = 'float32') {
    this.#graph.input.push(describeValue(name, shape, type));
    return name;
  }

  constant(values, dims = [], type = 'float32', name = `constant${this.#graph.initializer.length}`) {
    const data = type === 'int64' ? BigInt64Array.from(values, BigInt) : ARRAY_OF_TYPE[type].from(values);
    this.#graph.initializer.push({ name, dims, dataType: TYPES[type], rawData: new Uint8Array(data.buffer) });
    return name;
  }

  op(opType, input, attributes = {}, name = `value${this.#graph.node.length}`) {
    const attribute = Object.entries(attributes).map(([key, value]) =>
      Array.isArray(value)
        ? { name: key, ints: value, type: ATTRIBUTE_TYPES.ints }
        : { name: key, i: value, type: ATTRIBUTE_TYPES.int },
    );
    this.#graph.node.push({ opType, input, output: [name], attribute });
    return name;
  }

  output(name, value, shape, type = 'float32') {
    this.#graph.output.push(describeValue(value === name ? name : this.op('Identity', [value], {}, name), shape, type));
  }

  encode(metadata = {}) {
    const metadataProps = Object.entries(metadata).map(([key, value]) => ({ key, value }));
    const model = {
      irVersion: 7,
      producerName: 'steadyframe',
      graph: this.#graph,
      opsetImport: [{ version: 12 }],
      metadataProps,
    };
    return ONNX_MODEL.encode(model).finish();
  }
}

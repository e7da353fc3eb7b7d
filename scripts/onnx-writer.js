import protobuf from 'protobufjs';

// The few parts of the ONNX file format that small hand-made networks need.
const { root } = protobuf.parse(`
  syntax = "proto2";
  message Model {
    optional int64 irVersion = 1; optional string producerName = 2; optional Graph graph = 7;
    repeated Opset opsetImport = 8; repeated Entry metadataProps = 14;
  }
  message Opset { optional int64 version = 2; }
  message Entry { optional string key = 1; optional string value = 2; }
  message Graph {
    repeated Node node = 1; optional string name = 2; repeated Tensor initializer = 5;
    repeated Value input = 11; repeated Value output = 12;
  }
  message Node { repeated string input = 1; repeated string output = 2; optional string opType = 4; repeated Attribute attribute = 5; }
  message Attribute { optional string name = 1; optional int64 i = 3; repeated int64 ints = 8; optional int32 type = 20; }
  message Tensor { repeated int64 dims = 1; optional int32 dataType = 2; optional string name = 8; optional bytes rawData = 9; }
  message Value { optional string name = 1; optional Type type = 2; }
  message Type { optional TensorType tensorType = 1; }
  message TensorType { optional int32 elemType = 1; optional Shape shape = 2; }
  message Shape { repeated Dimension dim = 1; }
  message Dimension { optional int64 dimValue = 1; optional string dimParam = 2; }
`);

export const TYPES = { float32: 1, int64: 7, float16: 10 };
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

  constant(values, dims = [], type = 'float32') {
    const name = `constant${this.#graph.initializer.length}`;
    const data = type === 'int64' ? BigInt64Array.from(values, BigInt) : Float32Array.from(values);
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
    this.#graph.output.push(describeValue(this.op('Identity', [value], {}, name), shape, type));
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
    return root.lookupType('Model').encode(model).finish();
  }
}

import protobuf from 'protobufjs';

/** The parts of the ONNX file format that describe a network. The reader skips all others. */
export const ONNX_MODEL = protobuf
  .parse(`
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
  message Attribute { optional string name = 1; optional int64 i = 3; optional Tensor t = 5; repeated int64 ints = 8; optional int32 type = 20; }
  message Tensor { repeated int64 dims = 1; optional int32 dataType = 2; optional bytes floatData = 4; optional string name = 8; optional bytes rawData = 9; repeated Entry externalData = 13; }
  message Value { optional string name = 1; optional Type type = 2; }
  message Type { optional TensorType tensorType = 1; }
  message TensorType { optional int32 elemType = 1; optional Shape shape = 2; }
  message Shape { repeated Dimension dim = 1; }
  message Dimension { optional int64 dimValue = 1; optional string dimParam = 2; }
`)
  .root.lookupType('Model');

/** Detectors have tens of thousands. A two-byte field becomes an object, so the file's size does not bound memory use. */
const MAX_FIELDS = 500_000;

/** The file may be valid, but it exceeds one of our limits. The message completes "model FILE ...". */
export class OnnxLimitError extends Error {}

class CountingReader extends protobuf.BufferReader {
  private fields = 0;

  override tag(): number {
    this.count();
    return super.tag();
  }

  /** Packed lists have no tag for each number. */
  override int64(): protobuf.Long {
    this.count();
    return super.int64();
  }

  private count(): void {
    if (++this.fields > MAX_FIELDS) throw new OnnxLimitError(`has a graph past the limit of ${MAX_FIELDS} fields`);
  }
}

export function decodeOnnx({ buffer, byteOffset, byteLength }: Uint8Array): OnnxModel {
  return ONNX_MODEL.decode(new CountingReader(Buffer.from(buffer, byteOffset, byteLength))) as unknown as OnnxModel;
}

export const ONNX_TYPES = { float32: 1, uint8: 2, int8: 3, int32: 6, int64: 7, bool: 9, float16: 10, float64: 11 };

export interface OnnxTensor {
  name: string;
  dims: unknown[];
  dataType: number;
  /** Packed, and so the same bytes as `rawData` would have. */
  floatData: Uint8Array;
  rawData: Uint8Array;
  externalData: { key: string; value: string }[];
}

export interface OnnxNode {
  input: string[];
  output: string[];
  opType: string;
  attribute: { t: OnnxTensor | null }[];
}

export interface OnnxValue {
  name: string;
  type: {
    tensorType: { elemType: number; shape: { dim: { dimValue: unknown; dimParam: string }[] } | null } | null;
  } | null;
}

export interface OnnxGraph {
  node: OnnxNode[];
  initializer: OnnxTensor[];
  input: OnnxValue[];
  output: OnnxValue[];
}

interface OnnxModel {
  graph: OnnxGraph | null;
  metadataProps: { key: string; value: string }[];
}

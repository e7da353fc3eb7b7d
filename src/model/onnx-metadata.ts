import protobuf from 'protobufjs/minimal.js';

const MODEL_METADATA_FIELD = 14;
const ENTRY_KEY_FIELD = 1;

/** The `metadata_props` of an ONNX file, which onnxruntime-node does not pass on. Throws on a damaged file. */
export function readOnnxMetadata(bytes: Uint8Array): Map<string, string> {
  const metadata = new Map<string, string>();
  const model = protobuf.Reader.create(bytes);
  while (model.pos < model.len) {
    const tag = model.uint32();
    if (tag >>> 3 !== MODEL_METADATA_FIELD) {
      model.skipType(tag & 7);
      continue;
    }
    const entry = protobuf.Reader.create(model.bytes());
    let key = '';
    let value = '';
    while (entry.pos < entry.len) {
      if (entry.uint32() >>> 3 === ENTRY_KEY_FIELD) key = entry.string();
      else value = entry.string();
    }
    metadata.set(key, value);
  }
  return metadata;
}

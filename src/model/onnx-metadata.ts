import { readFile } from 'node:fs/promises';
import { UserError } from '../errors.js';
import { graphFacts } from './graph-facts.js';
import { ONNX_MODEL, ONNX_TYPES, type OnnxModel, type OnnxValue } from './onnx-format.js';
import type { NetworkInfo, TensorInfo } from './tensors.js';

/** What an ONNX file says of itself, without running it. */
export interface OnnxSummary extends NetworkInfo {
  /** Its `metadata_props`, which onnxruntime-node does not pass on, and under `graph.` what its graph shows. */
  metadata: Map<string, string>;
}

export interface OnnxContents extends OnnxSummary {
  operators: Set<string>;
  /** Where weights that are not in the file lie, from its folder. */
  weightFiles: Set<string>;
}

function tensorOf({ name, type }: OnnxValue): TensorInfo {
  const tensor = type?.tensorType;
  return {
    name,
    type: Object.entries(ONNX_TYPES).find(([, code]) => code === tensor?.elemType)?.[0] ?? 'unknown',
    // Some exporters write a fixed size as the name of an open one.
    shape: (tensor?.shape?.dim ?? []).map(({ dimValue, dimParam }) => Number(dimValue) || Number(dimParam) || -1),
  };
}

/** Throws on a damaged file. */
export function summariseOnnx(bytes: Uint8Array): OnnxContents {
  const { graph, metadataProps } = ONNX_MODEL.decode(bytes) as unknown as OnnxModel;
  if (!graph) throw new Error('it has no graph');
  const weights = new Set(graph.initializer.map(({ name }) => name));
  const places = graph.initializer.flatMap(({ externalData }) => externalData.filter(({ key }) => key === 'location'));
  return {
    operators: new Set(graph.node.map(({ opType }) => opType)),
    weightFiles: new Set(places.map(({ value }) => value)),
    inputs: graph.input.filter(({ name }) => !weights.has(name)).map(tensorOf),
    outputs: graph.output.map(tensorOf),
    metadata: new Map([...metadataProps.map(({ key, value }) => [key, value] as const), ...graphFacts(graph)]),
  };
}

export function readOnnxMetadata(bytes: Uint8Array): Map<string, string> {
  return summariseOnnx(bytes).metadata;
}

export async function readOnnxFile(file: string): Promise<OnnxContents> {
  const bytes = await readFile(file);
  try {
    return summariseOnnx(bytes);
  } catch {
    throw new UserError(
      `model ${file} is truncated, or is no ONNX file (it has ${bytes.length} bytes); copy or export it again`,
    );
  }
}

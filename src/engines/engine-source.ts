import { isOnnxFile, type ModelFile } from '../models/model-file.js';
import type { ModelSettings } from '../models/settings.js';
import type { EngineSource } from '../vision/detector/detector.js';
import { isBuilt, notBuilt } from '../vision/networks/gpu-modules.js';
import { describePrecision } from './build-options.js';
import type { Engine } from './look-up.js';

/** Whether this is an ONNX model that may run on TensorRT. The file is only validated when it is loaded. */
export function wantsEngine({ file }: ModelFile, { backend }: ModelSettings): boolean {
  return isOnnxFile(file) && (backend === 'auto' || backend === 'tensorrt');
}

/** Returns null if the tensorrt backend is built. */
export function sourceWithoutTensorRt({ backend }: ModelSettings): EngineSource | null {
  if (isBuilt('tensorrt')) return null;
  if (backend === 'tensorrt') throw notBuilt('tensorrt');
  return { file: null, reason: 'the model is a .onnx file, and the tensorrt backend is not built' };
}

export function sourceOf({ file, precision, notes }: Engine, { backend }: ModelSettings): EngineSource {
  const why = backend === 'auto' ? 'TensorRT starts here' : 'it was asked for';
  return { file, reason: `${why}; the engine is in ${describePrecision(precision)}`, notes, precision };
}

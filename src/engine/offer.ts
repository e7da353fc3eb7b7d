import { isOnnxFile, type ModelFile } from '../model/model-file.js';
import type { ModelSettings } from '../model/settings.js';
import type { EngineOffer } from '../vision/detector.js';
import { isBuilt, notBuilt } from '../vision/gpu-modules.js';
import type { Engine } from './look-up.js';
import { describePrecision } from './recipe.js';

/** Whether this is an ONNX model that may run on TensorRT. Whatever is wrong with it shows when it is loaded. */
export function wantsEngine({ file }: ModelFile, { backend }: ModelSettings): boolean {
  return isOnnxFile(file) && (backend === 'auto' || backend === 'tensorrt');
}

/** Null where the back end is built. */
export function offerWithoutTensorRt({ backend }: ModelSettings): EngineOffer | null {
  if (isBuilt('tensorrt')) return null;
  if (backend === 'tensorrt') throw notBuilt('tensorrt');
  return { file: null, reason: 'the model is a .onnx file, and the tensorrt back end is not built' };
}

export function offerOf({ file, precision, notes }: Engine, { backend }: ModelSettings): EngineOffer {
  const why = backend === 'auto' ? 'TensorRT starts here' : 'it was asked for';
  return { file, reason: `${why}; the engine is in ${describePrecision(precision)}`, notes, precision };
}

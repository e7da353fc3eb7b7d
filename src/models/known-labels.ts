import { existsSync } from 'node:fs';
import { modelLocation } from './catalogue.js';
import { COCO_LABELS } from './coco-labels.js';
import { readLabelFile } from './label-file.js';
import { namesInMetadata } from './labels.js';
import { isOnnxFile } from './model-file.js';
import { readOnnxFile } from './onnx-metadata.js';
import type { ModelSettings } from './settings.js';

/** The model's labels, where they can be had without loading it on its back end. */
export async function knownLabels(model: ModelSettings, stateDir: string): Promise<string[] | null> {
  if (Array.isArray(model.labels)) return model.labels;
  if (model.labels === 'coco') return COCO_LABELS;
  if (model.labels !== 'auto') return existsSync(model.labels) ? readLabelFile(model.labels) : null;
  const { file, download } = modelLocation(model.path, stateDir);
  if (download) return COCO_LABELS;
  return isOnnxFile(file) && existsSync(file) ? namesInMetadata((await readOnnxFile(file)).metadata) : null;
}

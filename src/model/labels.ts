import { readFileSync, statSync } from 'node:fs';
import { parse } from 'yaml';
import type { ModelSettings } from '../config/settings.js';
import { EXIT_BAD_CONFIG, messageOf, UserError } from '../errors.js';
import { COCO_LABELS } from './coco-labels.js';

const MAX_LABEL_FILE_BYTES = 1024 * 1024;

function readLabelFile(file: string): string[] {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_LABEL_FILE_BYTES) throw new Error('it must be a file of at most 1 MiB');
    const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
    if (text.includes('\0')) throw new Error('it is not text');
    return text
      .normalize()
      .split(/[\r\n]+/)
      .map((line) => line.trim())
      .filter((line) => line !== '');
  } catch (error) {
    throw new UserError(
      `model.labels: ${file} cannot be read (${messageOf(error)}); give a UTF-8 text file with a name on each line`,
      EXIT_BAD_CONFIG,
    );
  }
}

/** Ultralytics writes a Python dict, which reads as YAML. */
function labelsInMetadata(names: string): string[] {
  try {
    return Object.values(parse(names, { schema: 'failsafe' })).map(String);
  } catch {
    throw new UserError("the class names in the model's metadata cannot be read; set model.labels");
  }
}

/** The name of each class: the user's, else the model's own, else COCO's for 80 classes, else numbered. */
export function resolveLabels(
  setting: ModelSettings['labels'],
  metadata: Map<string, string>,
  classes: number,
): string[] {
  const names = metadata.get('names');
  if (setting === 'auto' && names === undefined) {
    return classes === COCO_LABELS.length ? COCO_LABELS : Array.from({ length: classes }, (_, id) => `class_${id}`);
  }
  const labels = Array.isArray(setting)
    ? setting
    : setting === 'auto'
      ? labelsInMetadata(names ?? '')
      : readLabelFile(setting);
  if (labels.length === classes) return labels;
  const from = setting === 'auto' ? "the model's metadata" : 'model.labels';
  throw new UserError(
    `${from} has ${labels.length} names, but the model has ${classes} classes; set model.labels to one name for each`,
    EXIT_BAD_CONFIG,
  );
}

/** For each class, whether it is kept. Empty keeps all. */
export function wantedClasses(setting: ModelSettings['classes'], labels: string[]): boolean[] {
  if (setting === 'all') return [];
  const unknown = setting.filter((name) => !labels.includes(name));
  if (unknown.length === 0) return labels.map((label) => setting.includes(label));
  throw new UserError(
    `model.classes: the model has no class ${unknown.join(', ')}; choose from ${labels.slice(0, 100).join(', ')}`,
    EXIT_BAD_CONFIG,
  );
}

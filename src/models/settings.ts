import type { Backend } from '../common/types/model.js';

/** The keys that only filter the network's boxes, and so can change while it runs. */
export const FILTER_KEYS = ['classes', 'min_score', 'nms_iou', 'max_detections'] as const;

/** The config's `model` section. */
export interface ModelSettings {
  /** An absolute path, or a name from the catalogue. */
  path: string;
  backend: 'auto' | Backend;
  threads: 'auto' | number;
  family: string;
  /** `auto`, or WIDTHxHEIGHT. */
  input_size: string;
  /** `auto`, `coco`, an absolute path, or the labels themselves. */
  labels: string | string[];
  classes: 'all' | string[];
  min_score: number;
  nms_iou: number;
  max_detections: number;
  precision: 'auto' | 'fp32';
  check_image: string;
}

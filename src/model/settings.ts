export const BACKENDS = ['tensorrt', 'torch', 'onnxruntime'] as const;
export type Backend = (typeof BACKENDS)[number];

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

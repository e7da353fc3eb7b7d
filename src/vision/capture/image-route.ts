import type { ElementSpec } from '../addon.js';
import { readImageFile } from '../images/image-file.js';
import { type Candidate, element } from './pipelines.js';

const UPRIGHT_RGBA = {
  format: 'RGBA',
  kr: 0,
  kb: 0,
  fullRange: true,
  transposed: false,
  flipX: false,
  flipY: false,
} as const;

/** Reads an image file, and gives the route that plays it as one frame through the elements in `after`. */
export async function imageFileCandidate(path: string, after: ElementSpec[]): Promise<Candidate> {
  const picture = { ...UPRIGHT_RGBA, ...(await readImageFile(path)) };
  const elements = [element('appsrc'), ...after, element('videoconvert')];
  return { hardware: false, pipeline: { image: picture, elements, tuning: {}, avoid: [] } };
}

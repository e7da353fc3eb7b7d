import type { RawImage } from '../../vision/addon.js';
import { framesOfFile } from '../../vision/capture/file-frames.js';
import { capsFilter, element } from '../../vision/capture/pipelines.js';
import type { Detector } from '../../vision/detector/detector.js';

export const BENCH_SIZE = { width: 1920, height: 1080 };
/** More than the cache of any but a server's processor holds. */
const ROTATION = 32;
const MOST_PICTURES = 64;

/** Frames from pictures or videos, stretched to 1080p, each in ordinary memory of its own. */
export async function loadPictures(
  detector: Detector,
  files: string[],
  format: RawImage['format'],
  rotation = ROTATION,
): Promise<RawImage[]> {
  const colour = format === 'NV12' ? ',colorimetry=bt601' : '';
  const convert = [
    element('videoscale', { 'add-borders': false }),
    // Through RGB, because converting from one YUV to another keeps a JPEG's full range whatever is asked.
    element('videoconvert'),
    capsFilter(`video/x-raw,format=RGBA,width=${BENCH_SIZE.width},height=${BENCH_SIZE.height}`),
    element('videoconvert'),
    capsFilter(`video/x-raw,format=${format}${colour}`),
  ];
  const pictures: RawImage[] = [];
  for (const file of files.slice(0, MOST_PICTURES)) {
    let wanted = Math.ceil(ROTATION / files.length);
    for await (const { picture } of framesOfFile(detector, file, convert)) {
      pictures.push(picture());
      if (--wanted === 0) break;
    }
  }
  for (const original of pictures) {
    if (pictures.length < rotation) pictures.push({ ...original, data: Buffer.from(original.data) });
  }
  return pictures;
}

export function scenePictures({ addon }: Detector): RawImage[] {
  return Array.from({ length: ROTATION }, (_, index) => addon.testSceneImage(BENCH_SIZE, index / 4));
}

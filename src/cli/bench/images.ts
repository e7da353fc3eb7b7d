import type { RawImage } from '../../vision/addon.js';
import { framesOfFile } from '../../vision/capture/file-frames.js';
import { capsFilter, element } from '../../vision/capture/pipelines.js';
import type { Detector } from '../../vision/detector/detector.js';

export const BENCH_SIZE = { width: 1920, height: 1080 };
/** Enough 1080p images to exceed the cache of any processor but a server's. */
const IMAGE_POOL_SIZE = 32;
const MAX_FILES = 64;

/** Decodes images or videos to 1080p frames, each in its own pageable buffer. */
export async function loadImages(
  detector: Detector,
  files: string[],
  format: RawImage['format'],
  poolSize = IMAGE_POOL_SIZE,
): Promise<RawImage[]> {
  const colour = format === 'NV12' ? ',colorimetry=bt601' : '';
  const convert = [
    element('videoscale', { 'add-borders': false }),
    // It goes through RGB, because a YUV to YUV conversion keeps a JPEG's full range whatever the caps say.
    element('videoconvert'),
    capsFilter(`video/x-raw,format=RGBA,width=${BENCH_SIZE.width},height=${BENCH_SIZE.height}`),
    element('videoconvert'),
    capsFilter(`video/x-raw,format=${format}${colour}`),
  ];
  const images: RawImage[] = [];
  for (const file of files.slice(0, MAX_FILES)) {
    let wanted = Math.ceil(IMAGE_POOL_SIZE / files.length);
    for await (const { image } of framesOfFile(detector, file, convert)) {
      images.push(image());
      if (--wanted === 0) break;
    }
  }
  for (const original of images) {
    if (images.length < poolSize) images.push({ ...original, data: Buffer.from(original.data) });
  }
  return images;
}

export function sceneImages({ addon }: Detector): RawImage[] {
  return Array.from({ length: IMAGE_POOL_SIZE }, (_, index) => addon.testSceneImage(BENCH_SIZE, index / 4));
}

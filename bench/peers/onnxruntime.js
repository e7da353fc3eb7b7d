// YOLOX from BGR frames to boxes with nothing but onnxruntime-node and JavaScript, on the CPU.
import { setTimeout as sleep } from 'node:timers/promises';
import { iou } from '../../test/support/boxes.js';

const MIN_SCORE = 0.25;
const NMS_IOU = 0.45;

function letterbox({ data, width, height }, side, input) {
  const scale = width / side;
  for (let y = 0; y < Math.floor(height / scale); y++) {
    const sourceY = (y + 0.5) * scale - 0.5;
    const down = sourceY % 1;
    for (let x = 0; x < side; x++) {
      const sourceX = (x + 0.5) * scale - 0.5;
      const across = sourceX % 1;
      for (let channel = 0; channel < 3; channel++) {
        const above = ((sourceY | 0) * width + (sourceX | 0)) * 3 + channel;
        const below = above + width * 3;
        const upper = data[above] + (data[above + 3] - data[above]) * across;
        const lower = data[below] + (data[below + 3] - data[below]) * across;
        input[(channel * side + y) * side + x] = upper + (lower - upper) * down;
      }
    }
  }
}

function decode({ data, dims }, side) {
  const candidates = [];
  let at = 0;
  for (const stride of [8, 16, 32]) {
    const columns = side / stride;
    for (let cell = 0; cell < columns * columns; cell++, at += dims[2]) {
      if (data[at + 4] <= MIN_SCORE) continue;
      const classScores = data.subarray(at + 5, at + dims[2]);
      const best = Math.max(...classScores);
      const [x, y] = [(data[at] + (cell % columns)) * stride, (data[at + 1] + Math.floor(cell / columns)) * stride];
      const [dx, dy] = [(Math.exp(data[at + 2]) * stride) / 2, (Math.exp(data[at + 3]) * stride) / 2];
      candidates.push({
        score: best * data[at + 4],
        id: classScores.indexOf(best),
        box: [x - dx, y - dy, x + dx, y + dy],
      });
    }
  }
  const kept = [];
  for (const candidate of candidates.filter(({ score }) => score > MIN_SCORE).sort((a, b) => b.score - a.score)) {
    if (!kept.some(({ id, box }) => id === candidate.id && iou(box, candidate.box) > NMS_IOU)) kept.push(candidate);
  }
  return kept;
}

export async function onnxruntimeVariants(model, side, images, threadCounts) {
  process.env.ORT_DISABLE_TELEMETRY = '1';
  const { InferenceSession, Tensor } = await import('onnxruntime-node');
  const input = new Float32Array(3 * side * side).fill(114);
  const feeds = { images: new Tensor('float32', input, [1, 3, side, side]) };
  let turn = 0;
  const variant = async (threads) => {
    // Workers left spinning would slow whoever is measured next.
    const session = await InferenceSession.create(model, {
      intraOpNumThreads: threads,
      extra: { session: { force_spinning_stop: '1' } },
    });
    const run = async (gapMs, frames) => {
      const samples = [];
      while (samples.length < frames) {
        if (gapMs) await sleep(gapMs);
        const start = performance.now();
        letterbox(images[turn++ % images.length], side, input);
        const { length } = decode((await session.run(feeds)).output, side);
        samples.push({ totalMs: performance.now() - start, detections: length });
      }
      return samples;
    };
    await run(0, 10);
    return { name: `onnxruntime-node BGR, CPU x${threads}`, run };
  };
  const variants = [];
  for (const threads of threadCounts) variants.push(await variant(threads));
  return variants;
}

// Streams made-up camera pictures through a real encoder, decoder and frame loop, and gives the blind check's samples.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAddon } from '../../dist/vision/addon.js';
import { BlindCheck } from '../../dist/vision/blind-check.js';
import { scratchFolder } from '../support/cli.js';
import { until } from '../support/wait.js';
import { loop } from './camera-rig.js';

const addon = loadAddon();

export const H264 = 'x264enc speed-preset=veryfast tune=zerolatency threads=1 pass=qual quantizer=26 ! avdec_h264';

/** `launch` ends by itself. No frame is inferred, and every one is sampled unless the last is still being measured. */
export async function samplesOf(launch, intervalMs = 0) {
  const sampler = new addon.FrameSampler({ intervalMs });
  const camera = loop.addCamera({ minIntervalMs: 0, triggered: true });
  const pipeline = { launch, elements: [{ factory: 'videoconvert', properties: {} }], tuning: {}, avoid: [] };
  const timeouts = { firstFrameTimeoutMs: 60_000, silenceTimeoutMs: 60_000 };
  const samples = [];
  await new Promise((resolve, reject) => {
    const spec = { pipeline, sampler, rotateDeg: 0, lockStep: false, ...timeouts };
    const draining = setInterval(() => samples.push(...sampler.drain()), 20);
    const capture = new addon.Capture(spec, loop, camera, (event) => {
      if (event.type === 'streaming') capture.permitFrame();
      if (event.type === 'failed') reject(new Error(event.message));
      if (event.type === 'closed') resolve(clearInterval(draining));
    });
  });
  await until('a sample', () => samples.push(...sampler.drain()));
  loop.removeCamera(camera);
  return samples;
}

/** Seeded, and close to normal, with a standard deviation of 1. */
let state = 1;
function noise() {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return (((state >>> 24) & 255) + ((state >>> 16) & 255) + ((state >>> 8) & 255) - 382.5) / 128;
}

/** The start of a pipeline that plays `levelAt` (x, y, frame) over video's black, with a sensor's noise. */
export function sensor(t, levelAt, { width = 480, height = 272, sigma = 0, frames = 4, fps = 50 } = {}) {
  const area = width * height;
  const bytes = new Uint8ClampedArray(1.5 * area * frames).fill(128);
  for (let frame = 0; frame < frames; frame++) {
    for (let y = 0, at = 1.5 * area * frame; y < height; y++) {
      for (let x = 0; x < width; x++) bytes[at++] = 16 + levelAt(x, y, frame) + sigma * noise();
    }
  }
  const file = join(scratchFolder(t), 'frames.i420');
  writeFileSync(file, bytes);
  return `filesrc location="${file}" ! rawvideoparse format=i420 width=${width} height=${height} framerate=${fps}/1`;
}

/** Feeds a check one sample a second, going round `samples`. Gives the changes, each as [second, reason]. */
export function changesOver(seconds, samples, live = true) {
  const changes = [];
  let second = 0;
  const check = new BlindCheck({ live, onChange: (blindness) => changes.push([second, blindness?.reason ?? null]) });
  for (; second < seconds; second++) check.onSample({ ...samples[second % samples.length], atMs: 1000 * second });
  return changes;
}

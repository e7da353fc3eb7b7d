// Streams images through a real encoder, decoder and frame loop, and returns the blind check's samples.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAddon } from '../../dist/vision/addon.js';
import { BlindCheck } from '../../dist/vision/capture/blind-check.js';
import { scratchFolder } from '../support/cli.js';
import { until } from '../support/wait.js';
import { loop } from './camera-rig.js';

const addon = loadAddon();

/** As a camera encodes, with a key frame in every five. */
export const H264 = 'x264enc speed-preset=veryfast tune=zerolatency threads=1 pass=qual quantizer=26 key-int-max=5';
export const MJPEG = 'jpegenc quality=70';

/** Starts `launch`, through a decoder if it needs one. `onStreaming` comes when the first frame has been let through. */
export function startSampling(launch, { triggered, onStreaming }) {
  const sampler = new addon.FrameSampler({ intervalMs: 0 });
  const camera = loop.addCamera({ minIntervalMs: 0, triggered });
  const elements = ['decodebin', 'videoconvert'].map((factory) => ({ factory, properties: {} }));
  const pipeline = { launch, elements, tuning: {}, excludedDecoders: ['nvv4l2decoder', 'nvjpegdec'] };
  const spec = { pipeline, sampler, rotateDeg: 0, lockStep: false, firstFrameTimeoutMs: 60e3, silenceTimeoutMs: 60e3 };
  const sampling = { sampler, closed: false, fault: null };
  const capture = new addon.Capture(spec, loop, camera, (event) => {
    if (event.type === 'streaming') {
      capture.permitFrame();
      onStreaming?.(() => loop.counters(camera).frames);
    }
    if (event.type === 'failed') sampling.fault = event.message;
    sampling.closed = event.type === 'closed';
  });
  sampling.stop = async () => {
    capture.stop();
    await until('the pipeline to close', () => sampling.closed);
    loop.removeCamera(camera);
  };
  return sampling;
}

/** Plays `launch` until this many frames have been sampled. None is inferred. */
export async function samplesOf(launch, count) {
  const sampling = startSampling(launch, { triggered: true });
  const samples = [];
  await until('samples', () => samples.push(...sampling.sampler.drain()) >= count || sampling.closed);
  await sampling.stop();
  if (samples.length < count) throw new Error(`only ${samples.length} samples: ${sampling.fault}`);
  return samples.slice(0, count);
}

let state = 1;
function seeded() {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return state / 2 ** 32;
}

/** Close to normal, with a standard deviation of 1. Each row of pixels takes a stretch of it. */
const NOISE = Float32Array.from({ length: 2 ** 20 }, () => 2 * (seeded() + seeded() + seeded() - 1.5));

/** The start of a pipeline that loops `levelAt` (x, y, frame) over video's black, with a sensor's noise. */
export function sensor(t, levelAt, { width = 480, height = 272, sigma = 0, frames = 16 } = {}) {
  const area = width * height;
  const bytes = new Uint8ClampedArray(1.5 * area * frames).fill(128);
  for (let frame = 0; frame < frames; frame++) {
    for (let y = 0, at = 1.5 * area * frame; y < height; y++) {
      const from = Math.floor(seeded() * (NOISE.length - width));
      for (let x = 0; x < width; x++) bytes[at++] = 16 + levelAt(x, y, frame) + sigma * NOISE[from + x];
    }
  }
  const file = join(scratchFolder(t), 'frames.i420');
  writeFileSync(file, bytes);
  const parse = `rawvideoparse format=i420 width=${width} height=${height} framerate=200/1`;
  return `multifilesrc loop=true location="${file}" ! ${parse}`;
}

/** Feeds a check the samples, this far apart. Returns the changes, each as [second, reason]. */
export function changesOf(samples, { stepS = 1, live = true } = {}) {
  const changes = [];
  let second = 0;
  const check = new BlindCheck({ live, onChange: (blindness) => changes.push([second, blindness?.reason ?? null]) });
  for (const sample of samples) {
    check.onSample({ ...sample, atMs: 1000 * second });
    second += stepS;
  }
  return changes;
}

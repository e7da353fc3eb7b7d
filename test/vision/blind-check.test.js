// Real frames through real codecs, with time fed as data.
import { existsSync, readdirSync } from 'node:fs';
import sharp from 'sharp';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { BlindCheck } from '../../dist/vision/capture/blind-check.js';
import { convert } from '../support/imagemagick.js';
import { needsShared, sharedPath } from '../support/shared.js';
import { until } from '../support/wait.js';
import { changesOf, H264, MJPEG, samplesOf, sensor, startSampling } from './blind-rig.js';

const SIZE = { width: 480, height: 272 };
const VTEST = '/usr/share/doc/opencv-doc/examples/data/vtest.avi';
const BLIND_AT_15 = [[15, 'featureless']];

const levelsOf = (grey, gain) => (x, y) => (gain * 219 * grey[y * SIZE.width + x]) / 255;
const greyOf = (file) =>
  sharp(file)
    .resize({ ...SIZE, fit: 'fill' })
    .greyscale()
    .raw()
    .toBuffer();
const photo = await greyOf(packagePath('assets/check-photo.jpg'));
const stream = (t, levelAt, options, codec, count = 18) =>
  samplesOf(`${sensor(t, levelAt, options)} ! ${codec}`, count);

function captions(share) {
  const text = (gravity, words) => [`-gravity ${gravity} -annotate +8+8`, [words]];
  return convert(
    `-size ${SIZE.width}x${SIZE.height} xc:black -fill white -font DejaVu-Sans -pointsize ${share * SIZE.height}`,
    ...text('northwest', '2026-01-01 12:00:00'),
    ...text('center', 'NO SIGNAL'),
    ...text('southeast', 'Camera 01'),
    '-depth 8 gray:-',
  );
}

t.test('a black, covered or blank image is featureless', async (t) => {
  const images = {
    black: () => 0,
    dazzled: () => 219,
    'light through a cover': (x, y) => 20 + 120 * Math.exp(-5 * ((x / 480 - 0.4) ** 2 + (y / 272 - 0.5) ** 2)),
    'small captions': levelsOf(captions(0.04), 1),
    'large captions': levelsOf(captions(0.1), 1),
  };
  for (const [name, levelAt] of Object.entries(images)) {
    for (const [sigma, codec] of [
      [3, H264],
      [4, MJPEG],
      [6, 'identity'],
    ]) {
      // A busy machine skips frames. In a short loop it would then sample the same noise twice, which looks like detail.
      const samples = await stream(t, levelAt, { sigma, frames: 96 }, codec);
      t.same(changesOf(samples), BLIND_AT_15, `${name}, noise ${sigma}, ${codec}`);
    }
  }
});

t.test('every pixel format is measured, at any size', async (t) => {
  for (const format of ['NV12', 'I420', 'YUY2', 'RGBA', 'BGR']) {
    const seen = async (pattern, width, height) => {
      const caps = `video/x-raw,format=${format},width=${width},height=${height}`;
      return (await samplesOf(`videotestsrc pattern=${pattern} ! ${caps}`, 1))[0].hasFeatures;
    };
    const outcomes = [await seen('smpte', 405, 155), await seen('blue', 405, 155), await seen('blue', 2, 1)];
    t.same(outcomes, [true, false, false], format);
  }
});

t.test('a night that is lost in the noise of each frame is not blind', async (t) => {
  const samples = await stream(t, levelsOf(photo, 0.03), { sigma: 8 }, 'identity', 32);
  t.notOk(samples[0].hasFeatures);
  t.same(changesOf(samples), []);
});

t.test('it clears at the first sample that shows something', async (t) => {
  const [dark, lit] = [await stream(t, () => 0, {}, H264), await stream(t, levelsOf(photo, 1), {}, H264, 1)];
  t.same(changesOf([...dark, ...lit, ...dark.slice(0, 14)]), [...BLIND_AT_15, [18, null]]);
});

t.test('a small object that the model finds shows that the camera sees', async (t) => {
  const changes = [];
  const check = new BlindCheck({ live: false, onChange: (blindness) => changes.push(blindness?.reason) });
  for (const [second, sample] of (await stream(t, () => 90, {}, H264)).entries()) {
    check.onSample({ ...sample, atMs: 1000 * second });
  }
  check.onDetections({ ...SIZE, detections: [{ box: [0, 0, 470, 270] }] });
  t.same(changes, ['featureless'], 'a hand over the lens does not');
  check.onDetections({ ...SIZE, detections: [{ box: [10, 10, 40, 40] }] });
  t.same(changes, ['featureless', undefined]);
});

t.test('a frame is not measured until its boxes are ready', async (t) => {
  let early;
  const sampling = startSampling('videotestsrc num-buffers=1', {
    triggered: false,
    // On the CPU the network runs on this thread, so there are no boxes while it is held up.
    onStreaming(delivered) {
      const wait = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      while (delivered() === 0) wait(10);
      wait(500);
      early = sampling.sampler.drain();
    },
  });
  await until('the sample', () => early && (early.length > 0 || sampling.sampler.drain().length > 0));
  t.same(early, []);
  await sampling.stop();
});

t.test('frozen means the same pixels in key frames, on a live source', async (t) => {
  const still = levelsOf(photo, 1);
  const fixedQuality = H264.replace('pass=qual', 'pass=quant');
  const reasons = (samples, live) => changesOf(samples, { stepS: 5, live }).map(([, reason]) => reason);
  for (const codec of [fixedQuality, MJPEG, 'identity']) {
    const frozen = await stream(t, still, { frames: 1 }, codec, 30);
    t.same(reasons(frozen, true), ['frozen'], codec);
    t.same(reasons(frozen, false), [], 'a recording may stand still');
    t.same(reasons(await stream(t, still, { sigma: 1 }, codec, 30), true), [], 'a still scene has noise');
  }

  const oneKeyFrame = await stream(t, still, { frames: 1 }, fixedQuality.replace('max=5', 'max=100000'), 30);
  t.same(reasons(oneKeyFrame, true), [], 'an encoder repeats a still scene until its next key frame');

  const passing = (x, y, frame) => (Math.abs(x - 60 * frame) < 20 && y < 60 ? 219 * (frame % 2) : still(x, y));
  const looped = await stream(t, passing, { frames: 5 }, fixedQuality, 30);
  t.same(reasons(looped, true), [], 'something moves between key frames that are the same');
});

t.test('none of the photos is blind when it is dim and noisy', { ...needsShared }, async (t) => {
  const names = readdirSync(sharedPath('vision/images')).filter((name) => name.endsWith('.jpg'));
  const blind = [];
  for (const name of names) {
    const levelAt = levelsOf(await greyOf(sharedPath(`vision/images/${name}`)), 0.1);
    // At this pace they represent 70 s.
    const samples = await stream(t, levelAt, { sigma: 6, frames: 11 }, H264, 11);
    if (changesOf(samples, { stepS: 7 }).length > 0) blind.push(name);
  }
  t.same([names.length, blind], [46, []]);
});

t.test("OpenCV's vtest.avi is not blind", { skip: !existsSync(VTEST) && `there is no ${VTEST}` }, async (t) => {
  // Its 80 s pass in 4.
  const faster = 'videorate rate=20 ! video/x-raw,framerate=25/1';
  const samples = await samplesOf(`filesrc location=${VTEST} ! decodebin ! ${faster}`, 20);
  t.ok(samples.every(({ hasFeatures }) => hasFeatures));
  t.same(changesOf(samples, { stepS: 5 }), []);
});

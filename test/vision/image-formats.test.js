// Ordinary files of each image format, mostly as ImageMagick writes them.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { readImageFile } from '../../dist/vision/images/image-file.js';
import { cameraError, cameraStates, nextDetections } from '../support/cameras.js';
import { detect, runCli, scratchFolder, startDaemon } from '../support/cli.js';
import { writeSceneImage } from '../support/clips.js';
import { convert } from '../support/imagemagick.js';
import { startMosquitto } from '../support/mosquitto.js';
import { showsScene } from '../support/scene.js';
import { needsShared, sharedPath } from '../support/shared.js';

const folder = scratchFolder(t);
const path = (name) => join(folder, name);

function save(name, ...pieces) {
  writeFileSync(path(name), Buffer.concat(pieces.map((piece) => Buffer.from(piece, 'latin1'))));
  return path(name);
}

function converted(from, name, options, format = '') {
  convert([from], options, [format + path(name)]);
  return path(name);
}

/** For each file: ImageMagick's options and format, and the mean error in levels that its encoding may cause. */
const IN_COLOUR = {
  ...Object.fromEntries(
    ['1x1', '2x1', '1x2', '2x2', '4x1', '4x2'].map((by) => [
      `${by}.jpg`,
      [`-quality 98 -sampling-factor ${by}`, '', 6],
    ]),
  ),
  'progressive.jpg': ['-quality 98 -interlace plane', '', 2],
  '16-bit.png': ['-depth 16', 'PNG48:', 0],
  '16-bit-alpha.png': ['-depth 16', 'PNG64:', 0],
  'interlaced.png': ['-interlace plane', '', 0],
  'palette.png': ['+dither -colors 255', 'PNG8:', 4],
  'lossy.webp': ['-quality 98', '', 5],
  'lossless.webp': ['-define webp:lossless=true', '', 0],
  '16-bit.tif': ['-depth 16 -compress zip', '', 0],
  'big-endian.tif': ['-depth 16 -define tiff:endian=msb -compress lzw', '', 0],
  'planes.tif': ['-interlace plane', '', 0],
  'tiles.tif': ['-define tiff:tile-geometry=32x32', '', 0],
  'jpeg.tif': ['-compress jpeg -quality 98', '', 2],
  'palette.tif': ['+dither -colors 255 -type palette', '', 4],
  'pages.tif': ['( +clone -negate )', '', 0],
  'v5.bmp': ['', '', 0],
  'v3.bmp': ['', 'BMP3:', 0],
  'os2.bmp': ['', 'BMP2:', 0],
  'os2-palette.bmp': ['+dither -colors 255', 'BMP2:', 4],
  'palette.bmp': ['+dither -colors 255 -compress none', 'BMP3:', 4],
  '4-bit.bmp': ['+dither -colors 16 -compress none', 'BMP3:', 12],
  'runs.bmp': ['+dither -colors 255 -compress rle', 'BMP3:', 4],
  '565.bmp': ['-define bmp:subtype=RGB565', '', 4],
  '555.bmp': ['-define bmp:subtype=RGB555', '', 5],
  'alpha.bmp': ['-alpha on', '', 0],
  'unused-alpha.bmp': ['-alpha transparent', '', 0],
  '16-bit.ppm': ['-depth 16', '', 0],
  '10-bit.ppm': ['-depth 10', '', 0],
  '4-bit.ppm': ['-depth 4', '', 9],
  'text.ppm': ['-compress none -set comment 12', '', 0],
  png: ['-depth 16', 'PNG48:', 0],
  jpeg: ['-quality 98 -sampling-factor 1x2', 'JPEG:', 6],
};

const IN_GREY = {
  'grey.jpg': ['-quality 98', '', 1],
  'grey.png': ['', '', 0],
  'grey-16-bit.png': ['-define png:bit-depth=16', '', 0],
  'grey-alpha.png': ['-alpha on -define png:color-type=4', '', 0],
  'grey-alpha-16-bit.png': ['-alpha on -define png:color-type=4 -define png:bit-depth=16', '', 0],
  'grey-16-bit.tif': ['-depth 16', '', 0],
  'grey.pgm': ['', '', 0],
  'grey-16-bit.pgm': ['-depth 16', '', 0],
  'grey-text.pgm': ['-compress none', '', 0],
};

const IN_BLACK_AND_WHITE = {
  '1-bit.png': ['-define png:bit-depth=1', '', 0],
  '1-bit.bmp': ['-type bilevel', 'BMP3:', 0],
  'fax.tif': ['-compress group4', '', 0],
};

const photo = converted(packagePath('assets/check-photo.jpg'), 'photo.png', '-resize 101x67! -depth 8 -strip');

/** `shown` is a plain PNG of what a viewer shows. */
async function looksLike(t, file, shown, tolerance) {
  const expected = convert([shown], '-depth 8 rgba:-');
  const { data } = await readImageFile(file);
  const error = data.reduce((sum, level, index) => sum + Math.abs(level - expected[index]), 0) / (0.75 * data.length);
  t.ok(data.length === expected.length && error <= tolerance, `${file} is off by ${error.toFixed(1)}`);
}

t.test('every encoding gives the same pixels', async (t) => {
  for (const [original, encodings] of [
    [photo, IN_COLOUR],
    [converted(photo, 'original-grey.png', '-colorspace gray -depth 8'), IN_GREY],
    [converted(photo, 'original-1-bit.png', '-colorspace gray -threshold 50%'), IN_BLACK_AND_WHITE],
  ]) {
    for (const [name, [options, format, tolerance]] of Object.entries(encodings)) {
      await looksLike(t, converted(original, name, options, format), original, tolerance);
    }
  }
});

t.test('colour profiles are applied', async (t) => {
  for (const name of ['p3.jpg', 'p3.png', 'p3.tif', 'p3.webp']) {
    const format = name.slice(3);
    await sharp(photo)
      .withIccProfile('p3')
      .toFormat(format, {
        quality: 100,
        chromaSubsampling: '4:4:4',
        compression: 'none',
        lossless: true,
        palette: false,
      })
      .toFile(path(name));
    await looksLike(t, path(name), photo, 1);
  }
  await looksLike(t, converted(path('p3.png'), 'p3-16-bit.png', '-depth 16', 'PNG48:'), photo, 1);
  await looksLike(t, converted(path('p3.tif'), 'p3-16-bit.tif', '-depth 16'), photo, 1);
  // Ink cannot show every colour.
  await sharp(photo).toColourspace('cmyk').withIccProfile('cmyk').jpeg({ quality: 100 }).toFile(path('cmyk.jpg'));
  await looksLike(t, path('cmyk.jpg'), photo, 15);
  await looksLike(t, converted(path('cmyk.jpg'), 'cmyk.tif', '-compress none'), photo, 15);
  await looksLike(t, converted(photo, 'bare-cmyk.jpg', '-colorspace cmyk -quality 98'), photo, 15);
  await looksLike(t, converted(photo, 'bare-cmyk-16-bit.tif', '-colorspace cmyk -depth 16'), photo, 15);
});

t.test('what is transparent is white', async (t) => {
  for (const [kind, options, encodings] of [
    ['colour', '', { png: '', '16.png': '-define png:bit-depth=16', tif: '', '16.tif': '-depth 16', bmp: '' }],
    ['grey', '-colorspace gray', { png: '', '16.png': '-define png:bit-depth=16' }],
  ]) {
    const fading = converted(photo, `${kind}-fading.png`, `${options} -alpha on -channel A -fx i/w +channel -depth 8`);
    const shown = converted(fading, `${kind}-shown.png`, '-background white -flatten');
    for (const [ending, encoding] of Object.entries(encodings)) {
      await looksLike(t, converted(fading, `${kind}-alpha.${ending}`, encoding), shown, 1);
    }
  }
});

t.test('EXIF orientation is applied in every format that has it', async (t) => {
  for (const name of ['turned.png', 'turned.webp', 'turned.tif']) {
    await sharp(photo)
      .rotate(-90)
      .withMetadata({ orientation: 6 })
      .toFormat(name.slice(7), { lossless: true, compression: 'none' })
      .toFile(path(name));
    await looksLike(t, path(name), photo, 1);
  }
});

t.test('what other programs write', async (t) => {
  const jpeg = readFileSync(converted(photo, 'plain.jpg', '-quality 98'));
  await looksLike(t, save('webcam.jpg', jpeg.subarray(0, 20), '\0\0\0', jpeg.subarray(20)), photo, 2);

  const topDown = readFileSync(converted(photo, 'flipped.bmp', '-flip', 'BMP3:'));
  topDown.writeInt32LE(-67, 22);
  await looksLike(t, save('top-down.bmp', topDown), photo, 0);

  const header = readFileSync(converted(photo, 'small.bmp', '-resize 5x2! -colors 16 -compress none', 'BMP3:'));
  header.writeUInt32LE(54 + 12, 10);
  header.writeUInt16LE(4, 28);
  header.writeUInt32LE(2, 30);
  const [palette, runs] = ['00000000 0a0a0a00 14141400', '0512 0000 0003 2100 0211 0001'].map((hex) =>
    Buffer.from(hex.replaceAll(' ', ''), 'hex'),
  );
  const reds = async (file) => [...(await readImageFile(file)).data.filter((_, index) => index % 4 === 0)];
  const rows = [20, 10, 0, 10, 10, 10, 20, 10, 20, 10];
  t.same(await reds(save('4-bit-runs.bmp', header.subarray(0, 54), palette, runs)), rows);

  t.same(await reds(save('windows.pgm', 'P5\r\n# by hand\r\n2 1\r\n255\r\n\n#')), [10, 35]);
  t.same(await reds(save('blank-first.pgm', 'P5 2 1 255\n\n ')), [10, 32]);
  t.same(await reds(save('typed.pgm', 'P2 2 1#size\n15\n\t0  15')), [0, 255]);
});

t.test('a damaged file is refused', async (t) => {
  const whole = ['2x2.jpg', 'progressive.jpg', '16-bit.png', 'interlaced.png', 'lossy.webp', '16-bit.tif', 'v5.bmp'];
  for (const name of [...whole, 'runs.bmp', '16-bit.ppm', 'text.ppm']) {
    const bytes = readFileSync(path(name));
    const cut = save(`cut-${name}`, bytes.subarray(0, 0.9 * bytes.length));
    await t.rejects(readImageFile(cut), { message: /cannot be read as an image \(.+\); check that/ }, name);
  }
  for (const name of ['2x2.jpg', '16-bit.png', 'big-endian.tif']) {
    const bytes = readFileSync(path(name));
    const middle = bytes.length >> 1;
    const holed = save(`holed-${name}`, bytes.fill('ffd0', middle, middle + 64, 'hex'));
    await t.rejects(readImageFile(holed), { message: /cannot be read as an image/ }, name);
  }
  const floats = converted(photo, 'float.tif', '-colorspace gray -depth 32 -define quantum:format=floating-point');
  await t.rejects(readImageFile(floats), { message: /save it with 8 or 16 bits$/ });
});

t.test('an oversized file is refused by its header', async (t) => {
  const bmp = readFileSync(path('runs.bmp'));
  bmp.writeInt32LE(60_000, 18);
  await sharp({ create: { width: 8193, height: 2, channels: 3, background: 'red' } }).toFile(path('wide.png'));
  for (const file of [save('wide.bmp', bmp), save('wide.ppm', 'P6 60000 60000 255\n'), path('wide.png')]) {
    await t.rejects(readImageFile(file), { message: /^it is \d+x\d+, above the limit of 8192/ }, file);
  }
});

const scene = await writeSceneImage(t, path('scene.png'), undefined, 'video/x-raw,format=RGB ! pngenc');
const sceneAs = (name) => converted(scene, `scene-${name}`, ...IN_COLOUR[name].slice(0, 2));

t.test('detect finds the shapes in every encoding', async (t) => {
  const files = Object.keys(IN_COLOUR).map(sceneAs);
  const payloads = await detect(t, ['--model', 'test-scene', ...files]);
  t.same(
    payloads.map((payload) => [payload.file, showsScene(payload, 1)]),
    files.map((file) => [file, true]),
  );
});

t.test('a Motion JPEG recording is still a video', async (t) => {
  const frame = readFileSync(sceneAs('2x2.jpg'));
  t.equal((await detect(t, ['--model', 'test-scene', save('recording', frame, frame, frame)])).length, 3);
});

t.test('as cameras', async (t) => {
  const cameras = {
    turned: { source: sceneAs('1x2.jpg'), fps: 2 },
    deep: { source: sceneAs('16-bit.png'), fps: 2 },
    cut: { source: path('cut-2x2.jpg') },
  };
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras });
  t.match(await cameraError(daemon, 'cut'), /cannot be read as an image/);
  writeFileSync(cameras.cut.source, readFileSync(cameras.turned.source));
  for (const name of Object.keys(cameras)) t.ok(showsScene((await nextDetections(daemon, name, 2))[1], 1), name);
  t.same(cameraStates(daemon, 'turned'), ['connecting', 'streaming']);
});

t.test('bench takes them', async (t) => {
  const files = ['1x2.jpg', 'runs.bmp'].map(sceneAs);
  const flags = ['--seconds', '0.2', '--gaps-ms', '0', '--wake', 'off', '--pictures', ...files];
  t.match(await runCli(t, ['bench', '--model', 'test-scene', ...flags]), { status: 0 });
});

t.test('YOLOX finds the same three people in a less common pixel format', { ...needsShared }, async (t) => {
  const street = sharedPath('vision/images/000000252219.jpg');
  const files = [
    street,
    converted(street, 'turned-440.jpg', '-sampling-factor 1x2'),
    converted(street, 'colour-16-bit.png', '-depth 16', 'PNG48:'),
    converted(street, 'street-cmyk.jpg', '-colorspace cmyk'),
  ];
  const model = ['--model', sharedPath('vision/models/yolox_nano.onnx'), '--min-score', '0.6'];
  t.same(
    (await detect(t, [...model, ...files])).map(({ detections }) => detections.map(({ label }) => label)),
    files.map(() => ['person', 'person', 'person']),
  );
});

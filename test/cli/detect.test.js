import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { detect, runCli, scratchFolder } from '../support/cli.js';
import { encodeClip, gstLaunch, sceneSource, writeSceneImage } from '../support/clips.js';
import { hasBoxes, sceneBoxes, showsScene, turnBoxes } from '../support/scene.js';

const SIZE = { width: 320, height: 240 };
const folder = scratchFolder(t);
const path = (name) => join(folder, name);
const writeImage = (name, size, elements) => writeSceneImage(t, path(name), size, elements);
const findShapes = (...args) => detect(t, ['--model', 'test-scene', ...args]);
const photo = await writeImage('photo.jpg');

function save(name, ...pieces) {
  writeFileSync(path(name), Buffer.concat(pieces));
  return path(name);
}

/** Puts an EXIF block with only an orientation after the JPEG's first marker. */
function withOrientation(jpeg, orientation, byteOrder) {
  const tiff =
    byteOrder === 'MM'
      ? `4d4d002a 00000008 0001 0112 0003 00000001 000${orientation}0000 00000000`
      : `49492a00 08000000 0100 1201 0300 01000000 0${orientation}000000 00000000`;
  const block = Buffer.from(`ffe1 0022 457869660000 ${tiff}`.replaceAll(' ', ''), 'hex');
  return [jpeg.subarray(0, 2), block, jpeg.subarray(2)];
}

async function video(name, elements, frames = 10) {
  const moments = Array.from({ length: frames }, (_, frame) => frame / 10);
  const { parts } = sceneSource(t, { ...SIZE, fps: 10 }, moments);
  await gstLaunch(...parts, `! videoconvert ! ${elements} ! filesink`, [`location=${path(name)}`]);
  return path(name);
}

t.jobs = 2;

t.test('odd sizes give the right boxes', async (t) => {
  const sizes = [
    { width: 406, height: 154 },
    { width: 1921, height: 1081 },
    { width: 359, height: 641 },
  ];
  const files = sizes.flatMap((size) => [
    writeImage(`${size.width}.jpg`, size),
    writeImage(`${size.width}.png`, size, 'video/x-raw,format=RGB ! pngenc compression-level=1'),
  ]);
  const payloads = await findShapes(...(await Promise.all(files)));
  t.match(
    payloads,
    sizes.flatMap((size) => [size, size]),
  );
  for (const payload of payloads) t.ok(showsScene(payload, 1), payload.file);
});

t.test('a decoder that pads its rows and planes gives the right boxes', async (t) => {
  const sizes = [
    { width: 406, height: 154, codec: 'h264' },
    { width: 1920, height: 1080, codec: 'h264' },
    { width: 406, height: 154, codec: 'h265' },
  ];
  for (const size of sizes) size.file = await encodeClip(t, { ...size, seconds: 0.1 });
  const payloads = await findShapes(...sizes.map(({ file }) => file));
  t.same(
    payloads.map((payload) => [payload.width, payload.height, showsScene(payload, 0)]),
    sizes.map(({ width, height }) => [width, height, true]),
  );
});

t.test('all eight EXIF orientations', async (t) => {
  const { width: w, height: h } = SIZE;
  // Where a stored point is shown, by the EXIF standard.
  const shownAt = [
    (x, y) => [x, y],
    (x, y) => [w - x, y],
    (x, y) => [w - x, h - y],
    (x, y) => [x, h - y],
    (x, y) => [y, x],
    (x, y) => [h - y, x],
    (x, y) => [h - y, w - x],
    (x, y) => [y, w - x],
  ];
  const files = ['MM', 'II'].flatMap((order) =>
    shownAt.map((_, index) =>
      save(`${order}${index + 1}.JPG`, ...withOrientation(readFileSync(photo), index + 1, order)),
    ),
  );
  const payloads = await findShapes(...files);
  t.equal(payloads.length, 16);
  for (const [index, payload] of payloads.entries()) {
    const show = ([label, [left, top, right, bottom]]) => {
      const [[x1, y1], [x2, y2]] = [shownAt[index % 8](left, top), shownAt[index % 8](right, bottom)];
      return [label, [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)]];
    };
    const boxes = Object.fromEntries(Object.entries(sceneBoxes(SIZE, 1)).map(show));
    t.ok(payload.width === (index % 8 < 4 ? w : h) && hasBoxes(payload, boxes), payload.file);
  }
});

t.test('every image format is one frame', async (t) => {
  const jpeg = readFileSync(photo);
  const encoders = {
    'rgba.png': 'video/x-raw,format=RGBA ! pngenc',
    'full-colour.jpeg': 'video/x-raw,format=Y444 ! jpegenc',
    'half-colour.jpg': 'video/x-raw,format=Y42B ! jpegenc',
    'really-a-png.jpg': 'video/x-raw,format=RGB ! pngenc',
    'a.bmp': 'video/x-raw,format=BGR ! avenc_bmp',
    'a.tiff': 'video/x-raw,format=RGB ! avenc_tiff',
    'a.webp': 'video/x-raw,format=RGB ! webpenc',
    'a.ppm': 'video/x-raw,format=RGB ! pnmenc',
  };
  const files = [
    ...(await Promise.all(Object.entries(encoders).map(([name, elements]) => writeImage(name, SIZE, elements)))),
    save('with-gain-map.jpg', jpeg, jpeg),
    save('with-clip.jpg', jpeg, readFileSync(await encodeClip(t, { seconds: 0.5 }))),
    save('no-extension', jpeg),
    save(`a b ! "c" 'd' %s #?&$(x)\\ é\n.jpg`, jpeg),
  ];
  t.same(
    (await findShapes(...files)).map((payload) => [payload.file, showsScene(payload, 1)]),
    files.map((file) => [file, true]),
  );
});

t.test('videos give every frame, in order', async (t) => {
  const h264 = 'x264enc bframes=2 ! h264parse';
  const files = await Promise.all([
    video('a.mp4', `${h264} ! mp4mux`),
    video('a.ts', `${h264} ! mpegtsmux`),
    video('a.avi', 'jpegenc ! avimux'),
    video('sound.mkv', `${h264} ! both. audiotestsrc num-buffers=200 ! vorbisenc ! matroskamux name=both`),
  ]);
  const { status, stdout, stderr } = await runCli(t, ['detect', '--json', '--model', 'test-scene', ...files]);
  t.equal(status, 0, 'a sound track that runs on is no sign of truncation');
  t.same(
    stdout
      .trim()
      .split('\n')
      .map(JSON.parse)
      .map((payload) => [payload.file, payload.frame, showsScene(payload, payload.frame / 10)]),
    files.flatMap((file) => Array.from({ length: 10 }, (_, frame) => [file, frame, true])),
  );
  t.match(stderr, /a\.mp4: 10 frames, [\d.]+ a second, done/);
});

t.test('a video may be rotated, or change its size in mid-stream', async (t) => {
  const mp4 = readFileSync(await video('level.mp4', 'x264enc ! mp4mux', 1));
  // The matrix that a phone held upright writes into the track's header.
  mp4.write('00000000 00010000 00000000 ffff0000 00000000'.replaceAll(' ', ''), mp4.indexOf('tkhd') + 44, 'hex');
  const rotated = save('phone.mp4', mp4);
  const raw = 'x264enc ! video/x-h264,stream-format=byte-stream';
  const sizes = [SIZE, { width: 406, height: 154 }, { width: 480, height: 640 }];
  const pieces = await Promise.all(sizes.map((size, index) => writeImage(`${index}.h264`, size, raw)));
  const changing = save('changing.h264', ...pieces.map((piece) => readFileSync(piece)));
  const [upright, ...payloads] = await findShapes(rotated, changing);
  t.ok(hasBoxes(upright, turnBoxes(sceneBoxes(SIZE, 0), SIZE, 90)));
  t.same(
    payloads.map((payload) => [payload.width, payload.height, showsScene(payload, 1)]),
    sizes.map(({ width, height }) => [width, height, true]),
  );
});

t.test('each bad file gets one line, and the other files still get their results', async (t) => {
  const cut = (file) =>
    save(`cut.${file.split('.').at(-1)}`, readFileSync(file).subarray(0, readFileSync(file).length / 2));
  mkdirSync(path('folder.jpg'));
  await gstLaunch('audiotestsrc num-buffers=5 ! wavenc ! filesink', [`location=${path('sound.wav')}`]);
  const vast = readFileSync(photo);
  vast.writeUInt32BE(0xea60ea60, vast.indexOf(Buffer.from('ffc00011', 'hex')) + 5);
  const unreadable = /cannot be read as an image( or a video)? \(.+\); check that the file is whole$/;
  const short = /the video stops at \d\d% of its stated length; check that the file is whole$/;
  const faults = new Map([
    [path('absent.jpg'), /there is no such file/],
    [path('folder.jpg'), /is a directory/],
    [path('sound.wav'), /holds no image or video/],
    [save('empty.jpg'), unreadable],
    [save('words.jpg', Buffer.from('<html>Not found</html>')), /holds no image in a known format/],
    [save('vast.jpg', vast), /60000x60000, above the limit of 8192/],
    [cut(photo), unreadable],
    [cut(await writeImage('whole.png', SIZE, 'pngenc')), unreadable],
    [cut(await video('whole.mov', 'jpegenc ! qtmux')), unreadable],
    [cut(await video('whole.mp4', 'x264enc key-int-max=1 ! mp4mux faststart=true', 40)), short],
    [cut(await video('whole.mkv', 'jpegenc ! matroskamux', 40)), short],
    [cut(await video('whole.avi', 'jpegenc ! avimux')), short],
  ]);
  const { status, stdout, stderr } = await runCli(t, ['detect', '--model', 'test-scene', ...faults.keys(), photo]);
  t.equal(status, 1);
  const complaints = stderr.split('\n').filter((line) => line !== '' && !/^\S+ info /.test(line));
  t.equal(complaints.length, faults.size);
  for (const [index, [file, reason]] of [...faults].entries()) {
    t.ok(complaints[index].includes(`error ${file}: `) && reason.test(complaints[index]), complaints[index]);
  }
  t.notMatch(stdout, 'cut.jpg');
  t.match(stdout, /photo\.jpg {2}frame 0 {2}[\d.]+ ms {2}red_square 0\.9\d \[\d+,\d+,\d+,\d+\]/);
});

t.test('--draw', async (t) => {
  const out = scratchFolder(t);
  const input = join(out, 'photo.jpg');
  copyFileSync(photo, input);
  const sideways = save('sideways.jpg', ...withOrientation(readFileSync(photo), 6, 'MM'));
  const clip = await encodeClip(t, { seconds: 0.2 });
  // As markup, the first would paint the whole image blue.
  const labels = ['</text><rect width="999" height="999" fill="blue"/><text>', 'a & b', '"\''];
  const labelFile = save('labels.txt', Buffer.from(labels.join('\n')));
  const payloads = await findShapes('--labels', labelFile, '--draw', out, input, photo, sideways, clip);
  t.same(payloads[0].detections.map(({ label }) => label).sort(), labels.toSorted());
  const names = ['clip-000000.jpg', 'clip-000001.jpg', 'photo.jpg', 'photo_2.jpg', 'photo_3.jpg', 'sideways.jpg'];
  t.same(readdirSync(out).sort(), names);
  t.ok(readFileSync(input).equals(readFileSync(photo)), 'an input is not replaced');
  t.match(await findShapes(join(out, 'sideways.jpg')), [{ width: 240, height: 320 }], 'it is drawn upright');

  const pixels = join(out, 'pixels');
  const decode = '! jpegdec ! videoconvert ! video/x-raw,format=RGB ! filesink';
  await gstLaunch('filesrc', [`location=${join(out, 'photo_2.jpg')}`], decode, [`location=${pixels}`]);
  const rgbAt = (x, y) => [
    ...readFileSync(pixels)
      .subarray(3 * (320 * y + x))
      .subarray(0, 3),
  ];
  const [left, , , bottom] = sceneBoxes(SIZE, 1).green_circle.map(Math.round);
  t.ok(rgbAt(left + 3, bottom)[1] > 130, "the box's corner is drawn, where the circle leaves the ground bare");
  t.ok(
    rgbAt(300, 220).every((level) => Math.abs(level - 56) < 8),
    'the ground is still grey',
  );

  const { status, stderr } = await runCli(t, ['detect', '--model', 'test-scene', '--draw', join(photo, 'x'), photo]);
  t.equal(status, 1);
  t.match(stderr, /--draw: .* cannot be created/);
});

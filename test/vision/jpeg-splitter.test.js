import fc from 'fast-check';
import t from 'tap';
import { JpegSplitter } from '../../dist/vision/capture/jpeg-splitter.js';

const OPTIONS = { seed: 1, numRuns: 500 };
const bytes = fc.array(fc.oneof(fc.constantFrom(0xff, 0xd8, 0xd9), fc.nat(255)), { maxLength: 40 });
const segment = (marker, body) => [0xff, marker, 0, body.length + 2, ...body];
const stuffed = (data) => data.flatMap((byte) => (byte === 0xff ? [0xff, 0] : [byte]));
const jpeg = fc.tuple(bytes, bytes, bytes).map(([exif, first, second]) => {
  const scan = [...segment(0xda, [1]), ...stuffed(first), 0xff, 0xd0, ...stuffed(second)];
  return Buffer.from([0xff, 0xd8, ...segment(0xe1, exif), ...scan, 0xff, 0xff, 0xd9]);
});

function split(stream, chunkSize) {
  const [splitter, found] = [new JpegSplitter(), []];
  for (let at = 0; at < stream.length; at += chunkSize) {
    splitter.write(stream.subarray(at, at + chunkSize), (one) => found.push(one.toString('hex')));
  }
  return found.join();
}

t.test('every JPEG is found whole, whatever its segments hold and however it arrives', async (t) => {
  const property = fc.property(
    fc.array(fc.tuple(fc.string(), jpeg)),
    fc.integer({ min: 1, max: 200 }),
    (parts, size) => {
      const stream = Buffer.concat(parts.flat().map((piece) => Buffer.from(piece)));
      return split(stream, size) === parts.map(([, one]) => one.toString('hex')).join();
    },
  );
  t.doesNotThrow(() => fc.assert(property, OPTIONS));
});

t.test('any bytes give the same in pieces as at once', async (t) => {
  const property = fc.property(fc.array(fc.oneof(bytes, jpeg)), fc.integer({ min: 1, max: 9 }), (pieces, size) => {
    const stream = Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
    return split(stream, size) === split(stream, stream.length);
  });
  t.doesNotThrow(() => fc.assert(property, OPTIONS));
});

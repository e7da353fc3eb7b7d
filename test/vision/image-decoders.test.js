import fc from 'fast-check';
import t from 'tap';
import { decodeBmp } from '../../dist/vision/images/bmp.js';
import { decodeNetpbm } from '../../dist/vision/images/netpbm.js';
import { convert } from '../support/imagemagick.js';

const SEEDED = { seed: 1, numRuns: 500 };

t.test('any PPM or PGM gives its own samples', async (t) => {
  const blank = fc.constantFrom(' ', '\n', '\r\n', '\t ', ' # 7 remarks\n');
  const side = fc.integer({ min: 1, max: 5 });
  const magics = fc.constantFrom('P2', 'P3', 'P5', 'P6');
  const whites = fc.constantFrom(1, 15, 255, 256, 4095, 65_535);
  const numbers = fc.array(fc.nat(65_535), { minLength: 75, maxLength: 75 });
  const roundTrip = (magic, width, height, white, gap, random) => {
    const channels = magic === 'P3' || magic === 'P6' ? 3 : 1;
    const samples = random.slice(0, width * height * channels).map((value) => value % (white + 1));
    const binary = samples.flatMap((value) => (white > 255 ? [value >> 8, value & 255] : value));
    const body = Buffer.from(magic < 'P5' ? samples.join(gap) : binary);
    const { data } = decodeNetpbm(Buffer.concat([Buffer.from(`${[magic, width, height, white].join(gap)}\n`), body]));
    const sampleAt = (index) => samples[(index >> 2) * channels + ((index % 4) % channels)];
    return data.every(
      (level, index) => level === (index % 4 === 3 ? 255 : Math.round((255 * sampleAt(index)) / white)),
    );
  };
  t.doesNotThrow(() => fc.assert(fc.property(magics, side, side, whites, blank, numbers, roundTrip), SEEDED));
});

t.test('a changed or truncated file gives a complete image or an Error', async (t) => {
  const files = [
    ...['bmp:-', 'bmp2:-', '-colors 9 -compress rle bmp3:-', '-alpha on bmp:-'].map((how) => [decodeBmp, how]),
    ...['ppm:-', '-compress none pgm:-'].map((how) => [decodeNetpbm, how]),
  ].map(([decode, how]) => [decode, convert('rose: -resize 7x5!', how)]);
  const outcomes = new Set();
  const survives = ([decode, original], at, value, cut) => {
    const bytes = Buffer.from(original.subarray(0, original.length - cut));
    bytes[at % bytes.length] = value;
    try {
      const { width, height, data } = decode(bytes);
      outcomes.add('read');
      return data.length === 4 * width * height;
    } catch (error) {
      outcomes.add('refused');
      return !(error instanceof TypeError);
    }
  };
  fc.assert(fc.property(fc.constantFrom(...files), fc.nat(200), fc.nat(255), fc.nat(4), survives), SEEDED);
  t.equal(outcomes.size, 2);
});

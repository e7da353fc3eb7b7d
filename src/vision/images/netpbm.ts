import { blankRaster, type Raster, TRUNCATED } from './raster.js';

// PPM and PGM, in text or binary and of any depth, which sharp does not read.

const [LINE_FEED, RETURN, SPACE, HASH, ZERO] = [10, 13, 32, 35, 48];
const MAX_SAMPLE = 65_535;

export function isNetpbm(bytes: Buffer): boolean {
  return /^P[2356]\s+[#\d]/.test(bytes.toString('latin1', 0, 64));
}

export function decodeNetpbm(bytes: Buffer): Raster {
  let at = 2;
  const nextNumber = (): number => {
    for (let inComment = false; at < bytes.length; at++) {
      const byte = bytes.readUInt8(at);
      inComment = byte === HASH || (inComment && byte !== LINE_FEED && byte !== RETURN);
      if (!inComment && byte > SPACE) break;
    }
    const start = at;
    let value = 0;
    for (; at < bytes.length; at++) {
      const digit = bytes.readUInt8(at) - ZERO;
      if (digit < 0 || digit > 9) break;
      value = 10 * value + digit;
    }
    if (at === start) throw new Error(at === bytes.length ? TRUNCATED : `byte ${at} should start a number`);
    return value;
  };

  const magic = bytes.toString('latin1', 0, 2);
  const raster = blankRaster({ width: nextNumber(), height: nextNumber() });
  const white = nextNumber();
  if (white < 1 || white > MAX_SAMPLE) throw new Error(`its largest value is given as ${white}`);

  const channels = magic === 'P3' || magic === 'P6' ? 3 : 1;
  let nextSample = nextNumber;
  if (magic === 'P5' || magic === 'P6') {
    const sampleBytes = white > 255 ? 2 : 1;
    const length = raster.width * raster.height * channels * sampleBytes;
    // One whitespace byte ends the header. Only the file's length can tell a CR LF from a CR and a first sample of 10.
    at += bytes[at] === RETURN && bytes[at + 1] === LINE_FEED && bytes.length - at - 2 === length ? 2 : 1;
    if (bytes.length - at < length) throw new Error(TRUNCATED);
    nextSample = () => {
      at += sampleBytes;
      return bytes.readUIntBE(at - sampleBytes, sampleBytes);
    };
  }

  const { data } = raster;
  for (let pixel = 0, level = 0; pixel < data.length; pixel += 4) {
    for (let channel = 0; channel < 3; channel++) {
      if (channel < channels) level = Math.round((255 * nextSample()) / white);
      if (level > 255) throw new Error(`a value is above the stated largest, ${white}`);
      data[pixel + channel] = level;
    }
  }
  return raster;
}

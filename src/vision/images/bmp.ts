import { BACKGROUND, blankRaster, type Raster, TRUNCATED } from './raster.js';

// Windows and OS/2 bitmaps, which sharp does not read.

const FILE_HEADER_BYTES = 14;
const CORE_HEADER_BYTES = 12;
const HEADER_SIZES = [CORE_HEADER_BYTES, 40, 52, 56, 64, 108, 124];
const MASKS_AT = 54;
const COMPRESSION = { none: 0, rle8: 1, rle4: 2, masks: 3, alphaMasks: 6 };
/** The bit depths that each compression allows. */
const DEPTHS: Record<number, number[]> = {
  [COMPRESSION.none]: [1, 2, 4, 8, 16, 24, 32],
  [COMPRESSION.rle8]: [8],
  [COMPRESSION.rle4]: [4],
  [COMPRESSION.masks]: [16, 32],
  [COMPRESSION.alphaMasks]: [16, 32],
};

type Header = ReturnType<typeof readHeader>;
/** Takes a pixel as stored: an index into the palette, or colours under the masks. */
type PutPixel = (x: number, row: number, value: number) => void;

export function isBmp(bytes: Buffer): boolean {
  return bytes.length >= 26 && bytes.toString('latin1', 0, 2) === 'BM' && HEADER_SIZES.includes(bytes.readUInt32LE(14));
}

function readHeader(bytes: Buffer) {
  const [pixelsAt, headerBytes] = [bytes.readUInt32LE(10), bytes.readUInt32LE(14)];
  const paletteAt = FILE_HEADER_BYTES + headerBytes;
  if (pixelsAt < paletteAt || pixelsAt >= bytes.length) throw new Error(TRUNCATED);
  const isCore = headerBytes === CORE_HEADER_BYTES;
  const height = isCore ? bytes.readUInt16LE(20) : bytes.readInt32LE(22);
  return {
    width: isCore ? bytes.readUInt16LE(18) : bytes.readInt32LE(18),
    height: Math.abs(height),
    bottomUp: height > 0,
    depth: bytes.readUInt16LE(isCore ? 24 : 28),
    compression: isCore ? COMPRESSION.none : bytes.readUInt32LE(30),
    headerBytes,
    palette: bytes.subarray(paletteAt, pixelsAt),
    entryBytes: isCore ? 3 : 4,
    pixels: bytes.subarray(pixelsAt),
  };
}

/** The bit masks of red, green, blue and alpha. */
function masksOf(bytes: Buffer, { compression, depth, headerBytes }: Header): number[] {
  if (compression !== COMPRESSION.masks && compression !== COMPRESSION.alphaMasks) {
    return depth === 16 ? [0x7c00, 0x3e0, 0x1f, 0] : [0xff0000, 0xff00, 0xff, 0];
  }
  const count = headerBytes >= 56 || compression === COMPRESSION.alphaMasks ? 4 : 3;
  return [0, 1, 2, 3].map((index) => (index < count ? bytes.readUInt32LE(MASKS_AT + 4 * index) : 0));
}

function indexAt(bytes: Buffer, start: number, x: number, depth: number): number {
  return (bytes.readUInt8(start + ((x * depth) >> 3)) >> (8 - depth - ((x * depth) & 7))) & (2 ** depth - 1);
}

function readRows({ width, height, depth, pixels }: Header, put: PutPixel): void {
  const stride = 4 * Math.ceil((width * depth) / 32);
  // Some writers leave out the last row's padding.
  if (pixels.length < stride * (height - 1) + Math.ceil((width * depth) / 8)) throw new Error(TRUNCATED);
  for (let row = 0, start = 0; row < height; row++, start += stride) {
    for (let x = 0; x < width; x++) {
      if (depth <= 8) put(x, row, indexAt(pixels, start, x, depth));
      else put(x, row, pixels.readUIntLE(start + (x * depth) / 8, depth / 8));
    }
  }
}

function readRuns({ width, height, depth, pixels }: Header, put: PutPixel): void {
  const [END_OF_ROW, END_OF_IMAGE, MOVE] = [0, 1, 2];
  let [at, x, row] = [0, 0, 0];
  const take = (length: number): number => {
    at += length;
    if (at > pixels.length) throw new Error(TRUNCATED);
    return at - length;
  };
  // ImageMagick encodes the padding of each row too.
  const putRun = (length: number, pixelAt: (index: number) => number): void => {
    for (let index = 0; index < Math.min(length, width - x); index++) put(x + index, row, pixelAt(index));
    x += length;
  };
  while (row < height) {
    const pair = take(2);
    const [count, code] = [pixels.readUInt8(pair), pixels.readUInt8(pair + 1)];
    if (count > 0) {
      putRun(count, (index) => indexAt(pixels, pair + 1, index % (8 / depth), depth));
    } else if (code === END_OF_IMAGE) {
      return;
    } else if (code === END_OF_ROW) {
      [x, row] = [0, row + 1];
    } else if (code === MOVE) {
      x += pixels.readUInt8(take(1));
      row += pixels.readUInt8(take(1));
    } else {
      const start = take(2 * Math.ceil((code * depth) / 16));
      putRun(code, (index) => indexAt(pixels, start, index, depth));
    }
  }
}

/** Many writers declare an alpha channel and leave it at zero, so one that is zero everywhere is ignored. */
function flatten(data: Buffer): void {
  const isUsed = data.some((value, index) => index % 4 === 3 && value > 0);
  for (let at = 0; at < data.length; at += 4) {
    const opacity = isUsed ? (data[at + 3] ?? 0) / 255 : 1;
    for (let to = at; to < at + 3; to++) data[to] = Math.round(BACKGROUND + ((data[to] ?? 0) - BACKGROUND) * opacity);
    data[at + 3] = 255;
  }
}

export function decodeBmp(bytes: Buffer): Raster {
  const header = readHeader(bytes);
  const { width, height, bottomUp, depth, compression, palette, entryBytes } = header;
  if (!DEPTHS[compression]?.includes(depth)) {
    throw new Error(`a BMP with compression ${compression} and ${depth} bits a pixel is not supported`);
  }
  const raster = blankRaster({ width, height });
  const { data } = raster;
  const masks = masksOf(bytes, header);
  const channels = masks.map((mask, offset) => ({ mask, offset, scale: 255 / mask })).filter(({ mask }) => mask > 0);
  const put: PutPixel = (x, row, value) => {
    const at = 4 * ((bottomUp ? height - 1 - row : row) * width + x);
    if (depth <= 8 && value * entryBytes + 3 > palette.length) throw new Error('a pixel is not in its palette');
    const colour = depth <= 8 ? palette.readUIntLE(value * entryBytes, 3) : value;
    for (const { mask, offset, scale } of channels) data[at + offset] = Math.round(((colour & mask) >>> 0) * scale);
  };
  (compression === COMPRESSION.rle8 || compression === COMPRESSION.rle4 ? readRuns : readRows)(header, put);
  if (masks[3]) flatten(data);
  return raster;
}

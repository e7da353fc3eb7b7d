import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { codeOf, firstLine, messageOf, UserError } from '../../common/errors.js';
import { BUILD_COMMAND } from '../../common/package.js';
import { decodeBmp, isBmp } from './bmp.js';
import { decodeNetpbm, isNetpbm } from './netpbm.js';
import { BACKGROUND, checkSize, imageError, type Raster } from './raster.js';

const EXTENSIONS = ['.jpg', '.jpeg', '.jfif', '.png', '.bmp', '.webp', '.tif', '.tiff', '.ppm', '.pgm'];
const MIB = 2 ** 20;
const MAX_FILE_BYTES = 512 * MIB;
/** More than a frame of any Motion JPEG recording. */
const SNIFFED_BYTES = 8 * MIB;
const JPEG_START = Buffer.from('ffd8ff', 'hex');
const START_OF_SCAN = 0xda;
/** The signatures of PNG, WebP and both byte orders of TIFF. */
const SIGNATURES = /^(?:\x89PNG|RIFF.{4}WEBP|II\*\0|MM\0\*)/s;
/** libjpeg warns of these as it does of damage, but webcams and phones cause them in intact files. */
const HARMLESS_JPEG_WARNING = /extraneous bytes before marker|Invalid SOS parameters|unknown JFIF revision/;

/** A Motion JPEG recording starts with a JPEG too, but another follows. */
function isSingleJpeg(bytes: Buffer): boolean {
  if (!bytes.subarray(0, 3).equals(JPEG_START)) return false;
  // The segments before the scan may hold a thumbnail.
  let at = 2;
  while (at + 4 <= bytes.length && bytes[at + 1] !== START_OF_SCAN) at += 2 + bytes.readUInt16BE(at + 2);
  return !bytes.includes(JPEG_START, at);
}

function readStart(path: string, length: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

/** Decides by the extension, or else by the content. */
export function isImageFile(path: string): boolean {
  if (EXTENSIONS.includes(extname(path).toLowerCase())) return true;
  try {
    // Reading from a pipe would consume its data.
    if (!statSync(path).isFile()) return false;
    const start = readStart(path, 64);
    if (start.includes(JPEG_START)) return isSingleJpeg(readStart(path, SNIFFED_BYTES));
    return SIGNATURES.test(start.toString('latin1')) || isBmp(start) || isNetpbm(start);
  } catch {
    // Opening it as a video then reports what is wrong.
    return false;
  }
}

async function readLimited(path: string): Promise<Buffer> {
  try {
    const found = await stat(path);
    if (!found.isFile()) {
      throw imageError(`it is ${found.isDirectory() ? 'a directory' : 'not a regular file'}`, 'name a file');
    }
    if (found.size > MAX_FILE_BYTES) {
      throw imageError(`it is larger than the limit of ${MAX_FILE_BYTES / MIB} MiB for an image`, 'scale it down');
    }
    return await readFile(path);
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (codeOf(error) === 'ENOENT') throw imageError('there is no such file', 'check the path');
    throw imageError(`it cannot be opened (${codeOf(error)})`, 'check the path and its permissions');
  }
}

async function loadSharp() {
  const { default: sharp } = await import('sharp').catch((error) => {
    throw imageError(`the image library, sharp, does not load (${firstLine(error)})`, `run ${BUILD_COMMAND}`);
  });
  // Each file is read once, and the cameras need the other cores.
  sharp.cache(false);
  sharp.concurrency(1);
  // An SVG can take any time to render.
  sharp.block({ operation: ['VipsForeignLoadSvg'] });
  return sharp;
}

async function decodeWithSharp(bytes: Buffer): Promise<Raster> {
  const sharp = await loadSharp();
  const open = (failOn: 'warning' | 'error') => sharp(bytes, { failOn, autoOrient: true, limitInputPixels: false });
  const stated = await open('error').metadata();
  checkSize(stated);
  if (stated.depth !== 'uchar' && stated.depth !== 'ushort') {
    throw imageError(
      `its samples are of type ${stated.depth}, which has no defined white level`,
      'save it with 8 or 16 bits',
    );
  }
  const decode = async (failOn: 'warning' | 'error'): Promise<Raster> => {
    const { data, info } = await open(failOn)
      .flatten({ background: { r: BACKGROUND, g: BACKGROUND, b: BACKGROUND } })
      .ensureAlpha()
      .raw()
      .toBuffer({ resolveWithObject: true });
    return { width: info.width, height: info.height, data };
  };
  if (stated.format !== 'jpeg') return decode('error');
  return decode('warning').catch((error) => {
    if (HARMLESS_JPEG_WARNING.test(messageOf(error))) return decode('error');
    throw error;
  });
}

/** The file's first image, as a viewer shows it. A UserError has the cause and the fix, but not the path. */
export async function readImageFile(path: string): Promise<Raster> {
  const bytes = await readLimited(path);
  try {
    if (isBmp(bytes)) return decodeBmp(bytes);
    return isNetpbm(bytes) ? decodeNetpbm(bytes) : await decodeWithSharp(bytes);
  } catch (error) {
    if (error instanceof UserError) throw error;
    // sharp also reports this for a TIFF whose directory, at its end, is cut off.
    if (messageOf(error).includes('unsupported image format') && !SIGNATURES.test(bytes.toString('latin1', 0, 12))) {
      throw imageError('it holds no image in a known format', 'save it as JPEG, PNG, WebP, TIFF, BMP, PPM or PGM');
    }
    throw imageError(`it cannot be read as an image (${firstLine(error)})`, 'check that the file is whole');
  }
}

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from './cli.js';
import { gstLaunch } from './clips.js';

/** Decodes with libjpeg. `at` gives a pixel's red, green and blue. */
export async function decodeJpeg(t, jpeg) {
  const folder = scratchFolder(t);
  const [from, to] = [join(folder, 'in.jpg'), join(folder, 'out.ppm')];
  writeFileSync(from, jpeg);
  const decode = '! jpegdec ! videoconvert ! video/x-raw,format=RGB ! pnmenc ! filesink';
  await gstLaunch('filesrc', [`location=${from}`], decode, [`location=${to}`]);
  const ppm = readFileSync(to);
  const [header, width, height] = /^P6\s(\d+) (\d+)\s255\s/.exec(ppm.toString('latin1', 0, 32));
  const at = (x, y) => {
    const start = header.length + 3 * (Math.floor(y) * width + Math.floor(x));
    return [...ppm.subarray(start, start + 3)];
  };
  return { width: Number(width), height: Number(height), at };
}

import type { Writable } from 'node:stream';
import { makeRoomFor } from '../common/heap.js';

// JPEGs go to the daemon by a pipe of their own. The channel for messages carries only JSON, and results would wait
// while a picture was turned into text and back.

export const JPEG_PIPE_FD = 4;
/** The request's id, and the JPEG's length. */
const HEADER_BYTES = 8;

export function writeJpeg(pipe: Writable, id: number, jpeg: Buffer): void {
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32LE(id, 0);
  header.writeUInt32LE(jpeg.length, 4);
  pipe.write(header);
  pipe.write(jpeg);
}

/** Gives a function that takes what arrives, however it is cut up. */
export function jpegReader(onJpeg: (id: number, jpeg: Buffer) => void): (chunk: Buffer) => void {
  const header = Buffer.alloc(HEADER_BYTES);
  let target = header;
  let filled = 0;
  return (chunk) => {
    for (let taken = 0; taken < chunk.length; ) {
      const count = chunk.copy(target, filled, taken);
      taken += count;
      filled += count;
      if (filled < target.length) return;
      const [id, length] = [header.readUInt32LE(0), header.readUInt32LE(4)];
      if (target === header) {
        makeRoomFor(length);
        target = Buffer.allocUnsafe(length);
      } else {
        onJpeg(id, target);
        target = header;
      }
      filled = 0;
    }
  };
}

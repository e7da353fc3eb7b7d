import type { Writable } from 'node:stream';
import { makeRoomFor } from '../common/heap.js';
import type { SnapshotResponse } from './protocol.js';

// Snapshots reach the daemon through a separate pipe. The IPC channel carries only JSON, and results would wait while
// a JPEG was encoded as text and decoded again.

export const JPEG_PIPE_FD = 4;
/** The lengths of the response's JSON and of its JPEG, which follow. */
const HEADER_BYTES = 8;

export function writeJpeg(pipe: Writable, response: SnapshotResponse, jpeg: Buffer): void {
  const json = Buffer.from(JSON.stringify(response));
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32LE(json.length, 0);
  header.writeUInt32LE(jpeg.length, 4);
  pipe.write(Buffer.concat([header, json]));
  pipe.write(jpeg);
}

/** Returns a function that takes the pipe's chunks, however they are split. */
export function jpegReader(onJpeg: (response: SnapshotResponse, jpeg: Buffer) => void): (chunk: Buffer) => void {
  const header = Buffer.alloc(HEADER_BYTES);
  let target = header;
  let filled = 0;
  return (chunk) => {
    for (let taken = 0; taken < chunk.length; ) {
      const count = chunk.copy(target, filled, taken);
      taken += count;
      filled += count;
      if (filled < target.length) return;
      const [jsonBytes, jpegBytes] = [header.readUInt32LE(0), header.readUInt32LE(4)];
      if (target === header) {
        makeRoomFor(jpegBytes);
        target = Buffer.allocUnsafe(jsonBytes + jpegBytes);
      } else {
        onJpeg(JSON.parse(target.toString('utf8', 0, jsonBytes)), target.subarray(jsonBytes));
        target = header;
      }
      filled = 0;
    }
  };
}

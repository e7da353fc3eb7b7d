export const MAX_JPEG_BYTES = 32 * 1024 * 1024;

const MARK = 0xff;
const START_OF_IMAGE = 0xd8;
const END_OF_IMAGE = 0xd9;
const START = Buffer.from([MARK, START_OF_IMAGE, MARK]);

/** Stuffed bytes, restart markers and fill bytes are not followed by a segment length. */
function hasLength(marker: number): boolean {
  return marker >= 0xc0 && marker !== MARK && (marker < 0xd0 || marker > END_OF_IMAGE);
}

/**
 * Finds the JPEGs in a stream of bytes. It uses their own markers, because cameras get multipart boundaries and lengths
 * wrong, and because a frame is then complete at its last byte. Segments are skipped, as one may hold a thumbnail.
 */
export class JpegSplitter {
  private buffer = Buffer.alloc(0);
  private length = 0;
  /** Where the search for the next marker continues. It is 0 between images. */
  private cursor = 0;

  /** Each JPEG is valid only during its callback. Returns false once one exceeds `MAX_JPEG_BYTES`. */
  write(chunk: Buffer, onJpeg: (jpeg: Buffer) => void): boolean {
    this.append(chunk);
    while (this.cursor > 0 || this.findStart()) {
      const bytes = this.buffer.subarray(0, this.length);
      const at = bytes.indexOf(MARK, this.cursor);
      const marker = bytes[at + 1];
      if (at < 0 || marker === undefined || (hasLength(marker) && at + 4 > bytes.length)) {
        this.cursor = at < 0 ? Math.max(this.cursor, bytes.length) : at;
        break;
      }
      if (marker === END_OF_IMAGE) {
        onJpeg(bytes.subarray(0, at + 2));
        this.discard(at + 2);
      } else if (marker === START_OF_IMAGE) {
        // The image so far is truncated.
        this.discard(at);
      } else {
        this.cursor = hasLength(marker) ? at + 2 + bytes.readUInt16BE(at + 2) : at + 1;
      }
    }
    return this.length <= MAX_JPEG_BYTES;
  }

  reset(): void {
    this.discard(this.length);
  }

  private findStart(): boolean {
    const at = this.buffer.subarray(0, this.length).indexOf(START);
    this.discard(at < 0 ? Math.max(0, this.length - START.length + 1) : at);
    if (at >= 0) this.cursor = 2;
    return at >= 0;
  }

  private append(chunk: Buffer): void {
    const needed = this.length + chunk.length;
    if (needed > this.buffer.length) this.buffer = Buffer.concat([this.buffer], 2 * needed);
    this.length += chunk.copy(this.buffer, this.length);
  }

  private discard(count: number): void {
    this.buffer.copyWithin(0, count, this.length);
    this.length -= count;
    this.cursor = 0;
  }
}

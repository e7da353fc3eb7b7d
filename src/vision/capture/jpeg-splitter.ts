export const MAX_JPEG_BYTES = 32 * 1024 * 1024;

const MARK = 0xff;
const START_OF_IMAGE = 0xd8;
const END_OF_IMAGE = 0xd9;
const START = Buffer.from([MARK, START_OF_IMAGE, MARK]);

/** Stuffing and restart markers lie within the compressed data. Like a fill byte, they have no length. */
function hasLength(marker: number): boolean {
  return marker >= 0xc0 && marker !== MARK && (marker < 0xd0 || marker > END_OF_IMAGE);
}

/**
 * Finds the JPEGs in a stream of bytes. It goes by their own markers, since cameras get multipart boundaries and
 * lengths wrong, and so a frame is complete at its last byte. Segments are skipped whole, as one may hold a thumbnail.
 */
export class JpegSplitter {
  private store = Buffer.alloc(0);
  private length = 0;
  /** Where the search for the next marker goes on. 0 between images. */
  private cursor = 0;

  /** Each JPEG is valid only during its call. Returns false once one has passed `MAX_JPEG_BYTES`. */
  write(chunk: Buffer, onJpeg: (jpeg: Buffer) => void): boolean {
    this.append(chunk);
    while (this.cursor > 0 || this.findStart()) {
      const bytes = this.store.subarray(0, this.length);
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
        // The image so far was cut short.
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
    const at = this.store.subarray(0, this.length).indexOf(START);
    this.discard(at < 0 ? Math.max(0, this.length - START.length + 1) : at);
    if (at >= 0) this.cursor = 2;
    return at >= 0;
  }

  private append(chunk: Buffer): void {
    const needed = this.length + chunk.length;
    if (needed > this.store.length) this.store = Buffer.concat([this.store], 2 * needed);
    this.length += chunk.copy(this.store, this.length);
  }

  private discard(count: number): void {
    this.store.copyWithin(0, count, this.length);
    this.length -= count;
    this.cursor = 0;
  }
}

import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../common/errors.js';
import { monotonicMs } from '../../common/time.js';
import type { Addon, CaptureFault } from '../addon.js';
import type { CameraAccess } from './camera-login.js';
import { discard, HttpClient, HttpFault } from './http-client.js';
import { JpegSplitter, MAX_JPEG_BYTES } from './jpeg-splitter.js';

export interface HttpSourceOptions {
  access: CameraAccess;
  pollIntervalMs: number;
  digestAuthorization: Addon['digestAuthorization'];
  /** The bytes are valid only during the call. */
  onJpeg(jpeg: Buffer): void;
  onFault(kind: CaptureFault['kind'], message: string): void;
}

/** Other media types may contain JPEG markers by chance. */
const NOT_JPEG = /^(?:video\/(?!.*jpe?g)|audio\/|image\/(?!.*jpe?g))/;
const STREAM = /^multipart\/|m(?:otion)?-?jpe?g/;

/** The media type without its parameters. It is quoted in messages, so it must look like one. */
function typeOf({ headers }: IncomingMessage): string {
  return /^[\w.+-]{1,40}\/[\w.+-]{1,60}/.exec(headers['content-type'] ?? '')?.[0].toLowerCase() ?? 'untyped data';
}

function faultOfStatus(status: number): HttpFault {
  if (status === 404) return new HttpFault('not_found');
  // Some cameras answer a wrong password, or a locked account, with 403.
  if (status === 403) return new HttpFault('unauthorised');
  return new HttpFault('http', `it responds with HTTP status ${status}`);
}

/** Receives an HTTP camera's JPEGs, until it fails or is stopped. A stream is read continuously, and a single image is polled. */
export class HttpSource {
  private readonly stopping = new AbortController();
  private readonly splitter = new JpegSplitter();
  private hasReceivedJpeg = false;

  constructor(private readonly options: HttpSourceOptions) {
    this.run().catch((error) => {
      if (this.stopping.signal.aborted) return;
      this.stop();
      if (error instanceof HttpFault) return options.onFault(error.kind, error.message);
      const what = this.hasReceivedJpeg ? 'the connection broke' : 'no connection';
      // Only the code is used, as the message may quote the address.
      options.onFault('resource', `${what} (${codeOf(error)})`);
    });
  }

  stop(): void {
    this.stopping.abort();
  }

  private async run(): Promise<never> {
    const { access, digestAuthorization, pollIntervalMs } = this.options;
    const { signal } = this.stopping;
    const client = new HttpClient(access, digestAuthorization, signal);
    for (let dueMs = monotonicMs(); ; ) {
      const response = await client.fetch();
      const { statusCode = 0 } = response;
      // A camera that is busy for one poll is not lost. If it stays busy, the frame time-out reports it.
      if (statusCode >= 500 && this.hasReceivedJpeg) await discard(response);
      else if (statusCode !== 200) throw faultOfStatus(statusCode);
      else await this.read(response);
      dueMs = Math.max(dueMs + pollIntervalMs, monotonicMs());
      await sleep(Math.max(0, dueMs - monotonicMs()), undefined, { signal });
    }
  }

  private async read(response: IncomingMessage): Promise<void> {
    const type = typeOf(response);
    const noJpeg = new HttpFault('http', `it sends ${type}, and no complete JPEG`);
    if (NOT_JPEG.test(type)) throw noJpeg;
    // A photo may have previews appended.
    const maxJpegs = type.startsWith('image/') ? 1 : Number.POSITIVE_INFINITY;
    let jpegs = 0;
    const onJpeg = (jpeg: Buffer): void => {
      this.hasReceivedJpeg = true;
      if (++jpegs <= maxJpegs) this.options.onJpeg(jpeg);
    };
    this.splitter.reset();
    // Flowing mode reads all waiting data in one turn of the event loop. Turns are rare while a model runs on the CPU.
    response.on('data', (chunk) => {
      if (this.splitter.write(chunk, onJpeg)) return;
      response.destroy(new HttpFault('http', `a JPEG is above the limit of ${MAX_JPEG_BYTES / 2 ** 20} MB`));
    });
    await finished(response);
    if (!this.hasReceivedJpeg) throw noJpeg;
    if (jpegs !== 1 && STREAM.test(type)) throw new HttpFault('resource', 'the stream ended');
  }
}

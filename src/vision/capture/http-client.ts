import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { Agent, type ClientRequestArgs, get, type IncomingMessage } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { finished } from 'node:stream/promises';
import { connect } from 'node:tls';
import { codeOf } from '../../common/errors.js';
import type { Addon, CaptureFault } from '../addon.js';
import type { CameraAccess } from './camera-login.js';

const MAX_REQUESTS = 8;
const REDIRECTS = [301, 302, 303, 307, 308];

export class HttpFault extends Error {
  constructor(
    readonly kind: CaptureFault['kind'],
    message: string = kind,
  ) {
    super(message);
  }
}

/** Skips a response's body. The connection stays open if possible, as some cameras tie a nonce to its connection. */
export async function discard(response: IncomingMessage): Promise<void> {
  const { 'content-length': length, 'transfer-encoding': encoding } = response.headers;
  if (length ?? encoding) await finished(response.resume()).catch(() => {});
  else response.destroy();
}

/** Hands out a connection only after its certificate has been accepted, so that no login is sent before that. */
class TlsAgent extends Agent {
  readonly protocol = 'https:';
  readonly defaultPort = 443;

  constructor(
    private readonly trusted: string[],
    private readonly signal: AbortSignal,
  ) {
    super({ keepAlive: true });
  }

  override createConnection(
    target: ClientRequestArgs,
    done?: (error: Error | null, socket: Socket) => void,
  ): undefined {
    const { trusted, signal } = this;
    const host = target.host ?? '';
    const socket = connect({
      host,
      port: Number(target.port),
      servername: isIP(host) ? undefined : host,
      ca: trusted.length > 0 ? trusted : undefined,
      rejectUnauthorized: false,
    });
    const verify = async (): Promise<void> => {
      await once(socket, 'secureConnect', { signal });
      const { raw } = socket.getPeerCertificate();
      // A pinned certificate is accepted whatever its name and dates, as a camera's seldom names the address in use.
      const isPinned = trusted.some((pem) => new X509Certificate(pem).raw.equals(raw));
      if (!socket.authorized && !isPinned) throw new HttpFault('certificate');
    };
    verify().then(
      () => done?.(null, socket),
      (error) => done?.(error, socket.destroy()),
    );
  }
}

/** Makes repeated GET requests to one camera, with its login. It uses no proxy. */
export class HttpClient {
  private readonly url: URL;
  private readonly plain = new Agent({ keepAlive: true });
  private readonly secure: TlsAgent;
  /** The last WWW-Authenticate header, and how many requests have used it. */
  private challenge: string | null = null;
  private nonceCount = 0;

  constructor(
    private readonly access: CameraAccess,
    private readonly digestAuthorization: Addon['digestAuthorization'],
    private readonly signal: AbortSignal,
  ) {
    this.url = new URL(access.url);
    this.secure = new TlsAgent(access.trusted, signal);
    signal.addEventListener('abort', () => {
      this.plain.destroy();
      this.secure.destroy();
    });
  }

  /** Returns the first response that is neither a redirection nor a challenge. */
  async fetch(): Promise<IncomingMessage> {
    let { url } = this;
    let wasChallenged = false;
    for (let requests = 0; requests < MAX_REQUESTS; requests++) {
      const response = await this.send(url);
      const { statusCode = 0, headers } = response;
      if (statusCode === 401) {
        await discard(response);
        const challenge = headers['www-authenticate'] ?? '';
        // Each new challenge gets one attempt, as cameras lock an account after a few wrong logins.
        const isRefusal = wasChallenged && !/\bstale="?true/i.test(challenge);
        if (isRefusal || this.access.username === null) throw new HttpFault('unauthorised');
        if (!this.mayLogIn(url)) throw new HttpFault('http', 'it redirects to another server, which asks for a login');
        [this.challenge, this.nonceCount, wasChallenged] = [challenge, 0, true];
      } else if (REDIRECTS.includes(statusCode) && headers.location) {
        await discard(response);
        const next = new URL(headers.location, url);
        if (next.protocol !== 'https:' && next.protocol !== url.protocol) {
          throw new HttpFault('http', `it redirects from ${url.protocol} to ${next.protocol}`);
        }
        [url, wasChallenged] = [next, false];
      } else {
        return response;
      }
    }
    throw new HttpFault('http', 'it redirects too often');
  }

  /** The login goes only to the configured server, even when that redirects from HTTP to HTTPS. */
  private mayLogIn({ origin, hostname, protocol }: URL): boolean {
    return origin === this.url.origin || (hostname === this.url.hostname && protocol === 'https:');
  }

  private authorization({ pathname, search }: URL, challenge: string): string {
    const [username, password] = [this.access.username ?? '', this.access.password ?? ''];
    const digest = this.digestAuthorization(challenge, {
      username,
      password,
      uri: pathname + search,
      count: ++this.nonceCount,
    });
    // Node.js writes headers as Latin-1.
    if (digest !== null) return Buffer.from(digest).toString('latin1');
    if (!/(?:^|,)\s*Basic\b/i.test(challenge)) throw new HttpFault('unknown_login');
    return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  }

  private send(url: URL): Promise<IncomingMessage> {
    this.signal.throwIfAborted();
    const headers: Record<string, string> = { 'User-Agent': 'steadyframe', 'Cache-Control': 'no-cache' };
    if (this.challenge !== null && this.mayLogIn(url)) headers.Authorization = this.authorization(url, this.challenge);
    const agent = url.protocol === 'https:' ? this.secure : this.plain;
    return new Promise((resolve, reject) => {
      let hasResponse = false;
      // Small cameras end header lines with a bare line feed.
      const request = get(url, { agent, headers, insecureHTTPParser: true }, (response) => {
        hasResponse = true;
        resolve(response);
      });
      request.on('error', (error) => {
        // The camera may close an idle connection just as it is used again.
        const mayRetry = !hasResponse && request.reusedSocket && codeOf(error) === 'ECONNRESET' && !this.signal.aborted;
        if (mayRetry) resolve(this.send(url));
        else reject(error);
      });
    });
  }
}

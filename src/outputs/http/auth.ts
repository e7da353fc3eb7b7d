import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { LocalUsers } from '../../common/local-users.js';
import { isLoopback } from '../../config/key-formats.js';
import { Refusal } from './response.js';

export const SESSION_DAYS = 30;
const SESSION_S = SESSION_DAYS * 86_400;
const PROXY_HEADERS = ['forwarded', 'via', 'x-forwarded-for', 'x-real-ip'];

type Request = Pick<IncomingMessage, 'headers'> & { socket: { localPort?: number } };

/** A browser sends a host's cookies to all its ports, so two daemons on one machine need two names. */
function cookieName({ socket }: Request): string {
  return `steadyframe-${socket.localPort}`;
}

function cookie(request: Request, value: string, maxAgeS: number): string {
  return `${cookieName(request)}=${value}; Max-Age=${maxAgeS}; Path=/; HttpOnly; SameSite=Lax`;
}

/** Decides who is served. Without a token, that depends on the local user who connects. */
export class Auth {
  private readonly localUsers = new LocalUsers();

  constructor(
    private readonly token: string | null,
    private readonly wallClockMs: () => number = Date.now,
  ) {}

  get needsToken(): boolean {
    return this.token !== null;
  }

  /** A foreign site can point its own name at 127.0.0.1, but cannot choose the Host header, and has no token. */
  checkOrigin({ headers }: Request): void {
    const [, ipv6, name] = /^(?:\[([^\]]+)\]|([^:]+?)\.?)(?::\d+)?$/.exec(headers.host ?? '') ?? [];
    if (!this.needsToken && !isLoopback(ipv6 ?? name ?? '')) {
      throw new Refusal(403, 'the Host header is not a loopback name; use 127.0.0.1, or set http.token_file');
    }
    const isForeign = ['cross-site', 'same-site'].includes(String(headers['sec-fetch-site']));
    if (isForeign && headers['sec-fetch-dest'] !== 'document') {
      throw new Refusal(403, 'another site may link here, but not embed or fetch; fetch from your server instead');
    }
  }

  /** For the page and pictures, where there is no token to ask for. */
  async checkLocalUser({ headers, socket }: IncomingMessage): Promise<void> {
    if (this.needsToken) return;
    if (PROXY_HEADERS.some((name) => name in headers)) {
      throw new Refusal(403, 'this request came through a proxy, which hides who sent it; set http.token_file');
    }
    if (await this.localUsers.isTrusted(socket)) return;
    throw new Refusal(
      403,
      "the page and pictures are only for administrators, the daemon's own user and the group steadyframe; " +
        'to admit another user, run `sudo usermod -aG steadyframe USER`, or set http.token_file',
    );
  }

  admits(request: Request): boolean {
    return !this.needsToken || this.hasToken(request) || this.hasSession(request);
  }

  hasToken({ headers }: Request): boolean {
    const [, given] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
    return given !== undefined && this.token !== null && this.isSame(given, this.token);
  }

  /** The cookie is signed with the token and does not hold it. It outlives a restart, but not a new token. */
  openSession(request: Request): string {
    return cookie(request, this.session(Math.round(this.wallClockMs() / 1000) + SESSION_S), SESSION_S);
  }

  closeSession(request: Request): string {
    return cookie(request, '', 0);
  }

  private hasSession(request: Request): boolean {
    const pattern = new RegExp(`(?:^|; *)${cookieName(request)}=((\\d+)\\.[\\w-]+)`);
    const [, given = '', ends] = pattern.exec(request.headers.cookie ?? '') ?? [];
    return Number(ends) * 1000 > this.wallClockMs() && this.isSame(given, this.session(Number(ends)));
  }

  private session(endsS: number): string {
    return `${endsS}.${this.sign(`session until ${endsS}`).toString('base64url')}`;
  }

  /** Digests have one length, so the time taken tells nothing of the secret's length or contents. */
  private isSame(given: string, secret: string): boolean {
    return timingSafeEqual(this.sign(given), this.sign(secret));
  }

  private sign(message: string): Buffer {
    return createHmac('sha256', this.token ?? '')
      .update(message)
      .digest();
  }
}

export interface Credentials {
  /** The URL without its user name and password. */
  url: string;
  username: string | null;
  password: string | null;
  /** The password as typed, when it was decoded: `a%41` may mean `aA` or itself, and only the server knows. */
  rawPassword?: string;
}

/** Where `user:password` is in a URL. `end` is the index of the closing @. */
interface UserInfo {
  start: number;
  passwordStart: number | null;
  end: number;
}

interface Host {
  name: string;
  port: string | undefined;
  end: number;
}

const MAX_PORT = 65535;
const COMMON_PORTS = ['80', '322', '443', '554', '1883', '8554', '8883'];
const NUMERIC_OR_LOCAL = /^(?:\d{1,3}(?:\.\d{1,3}){3}|\[.*\]|localhost)$/i;
const DOMAIN = /\.\p{L}{2,}\.?$/u;

function hostAt(url: string, index: number): Host | null {
  const pattern = /(\[[\w:.%]+\]|[\p{L}\p{N}_.-]+)(?::(\d{1,5}))?(?=[/?]|$)/uy;
  pattern.lastIndex = index;
  const [, name, port] = pattern.exec(url) ?? [];
  if (name === undefined || Number(port ?? 0) > MAX_PORT) return null;
  return { name, port, end: pattern.lastIndex };
}

/** Higher means more surely a host, and not a piece of a password. */
function certainty({ name, port }: Host): number {
  if (NUMERIC_OR_LOCAL.test(name)) return 3;
  if (port !== undefined) return 2;
  return DOMAIN.test(name) ? 1 : 0;
}

/** `admin:1234/x@camera` starts like a host and a port, so a port alone proves nothing here. */
function cannotBeUserName({ name, port }: Host): boolean {
  return port === undefined || COMMON_PORTS.includes(port) || NUMERIC_OR_LOCAL.test(name) || DOMAIN.test(name);
}

function startsQuery(pathUpToAt: string): boolean {
  const query = pathUpToAt.indexOf('?');
  return query >= 0 && pathUpToAt.includes('=', query);
}

/**
 * People paste passwords without encoding them, so any @ may be the one before the host, or belong to the password,
 * the path or the query. It is taken to be the one before the text that looks most like a host.
 */
function findUserInfoEnd(url: string, start: number): number | null {
  let host = hostAt(url, start);
  if (host && cannotBeUserName(host)) return null;
  let best: { at: number; certainty: number } | null = null;
  for (let at = url.indexOf('@', start); at >= 0; at = url.indexOf('@', at + 1)) {
    if (host && startsQuery(url.slice(host.end, at))) return best?.at ?? null;
    host = hostAt(url, at + 1);
    // Between bare names the last one wins: a wrong guess then hides too much, never too little.
    if (host && (!best || best.certainty === 0 || certainty(host) > best.certainty)) {
      best = { at, certainty: certainty(host) };
    }
  }
  const lastAt = url.lastIndexOf('@');
  return best?.at ?? (lastAt >= start ? lastAt : null);
}

export function findUserInfo(url: string): UserInfo | null {
  const start = /^[a-z0-9+.-]*:\/\//i.exec(url)?.[0].length;
  const end = start === undefined ? null : findUserInfoEnd(url, start);
  if (start === undefined || end === null) return null;
  const colon = url.indexOf(':', start);
  return { start, passwordStart: colon >= 0 && colon < end ? colon + 1 : null, end };
}

/** Null when the host is malformed, or when a later @ means that it may really be a piece of the login. */
export function findHost(url: string): Host | null {
  const login = findUserInfo(url);
  const host = hostAt(url, login ? login.end + 1 : url.indexOf('://') + 3);
  const isCertain =
    host && (!url.includes('@', host.end) || NUMERIC_OR_LOCAL.test(host.name) || DOMAIN.test(host.name));
  return isCertain ? host : null;
}

/** Decodes text in which every % starts an escape of printable UTF-8. Any other text was typed raw. */
export function decodeIfEncoded(text: string): string {
  try {
    const decoded = decodeURIComponent(text);
    return /\p{Cc}/u.test(decoded) ? text : decoded;
  } catch {
    return text;
  }
}

export function splitCredentials(url: string): Credentials {
  const userInfo = findUserInfo(url);
  if (!userInfo) return { url, username: null, password: null };
  const { start, passwordStart, end } = userInfo;
  const bareUrl = url.slice(0, start) + url.slice(end + 1);
  const username = decodeIfEncoded(url.slice(start, passwordStart === null ? end : passwordStart - 1));
  if (passwordStart === null) return { url: bareUrl, username: username || null, password: null };
  const rawPassword = url.slice(passwordStart, end);
  const password = decodeIfEncoded(rawPassword);
  return { url: bareUrl, username, password, ...(password === rawPassword ? {} : { rawPassword }) };
}

/** Whether a URL without credentials starts with a well-formed host and port. */
export function hasValidHost(bareUrl: string): boolean {
  const host = hostAt(bareUrl, bareUrl.indexOf('://') + 3);
  return host !== null && Number(host.port) !== 0 && URL.canParse(bareUrl);
}

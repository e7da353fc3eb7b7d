import { findHost, findUserInfo } from '../url-credentials.js';

// Cameras and brokers put secrets anywhere in a URL, so all of it counts as secret but the parts known to be safe.

export const MASK = '***';

export interface Span {
  start: number;
  end: number;
}

/** Ends at a space or at the next URL. Only a known scheme starts one, since `me://x` may be a user and a password. */
const BARE_URL = /[a-z\d]{0,16}:\/\/(?:(?!(?:rt[sm]ps?|mqtts?|https?|wss?):\/\/)\S)+/gi;
/** Only quotes show where a URL with a space in its password ends. */
const QUOTED_URL = /(?<=(["']))[a-z]{1,16}:\/\/(?:\\.|(?!\1|:\/\/)[^\\\n])+(?=\1)/gi;
const CLOSING_PUNCTUATION = /["'`)>,.;:]{1,4}$/;

/** Local files, as in stack traces; where models are published; and the placeholders in our own messages. */
const PUBLIC_URL =
  /^(?:file:\/\/\/[^?]*|https:\/\/github\.com\/[\w./-]*|\w+:\/\/(?:USER:PASSWORD@)?HOST(?::PORT)?(?:\/PATH)?)$/;

/** Words that are common in the paths and queries of cameras and brokers. */
const PATH_WORDS =
  `action amp api av axis bin cam camera cgi ch channel channels codec default false fps frame h high id
  image img isapi jpeg jpg live low main media mjpeg mjpg mp mqtt onvif picture preview profile proto realmonitor sdp smp
  snap snapshot stream streaming sub subtype true unicast video ws`.split(/\s+/);
const COMMON_PATH_PART = new RegExp(`^(?:${PATH_WORDS.join('|')}|\\d{1,3}(?!\\d)|[-_.=])+$`, 'i');
const MAX_PATH_PART_LENGTH = 32;
/** As in `h264Preview_01_main`. More could be a PIN. */
const MAX_PATH_PART_DIGITS = 5;

/** Whether one level of a path, or one `key=value` of a query, is made only of common words and small numbers. */
export function isCommonPathPart(part: string): boolean {
  const digits = part.replace(/\D/g, '').length;
  return part.length <= MAX_PATH_PART_LENGTH && digits <= MAX_PATH_PART_DIGITS && COMMON_PATH_PART.test(part);
}

/**
 * All of a URL but its scheme, host and port, and the common words at the start of its path. A user name can be a token, and whatever
 * follows an unknown part can belong to that part. `offset` is added to every span.
 */
export function urlSecretSpans(url: string, offset = 0): Span[] {
  if (PUBLIC_URL.test(url)) return [];
  const span = (start: number, end = url.length): Span => ({ start: offset + start, end: offset + end });
  const host = findHost(url);
  if (!host) return [span(url.indexOf('://') + 3)];
  const login = findUserInfo(url);
  const unknown = [...url.slice(host.end).matchAll(/[^/?&;]+/g)].find(([part]) => !isCommonPathPart(part));
  return [...(login ? [span(login.start, login.end)] : []), ...(unknown ? [span(host.end + unknown.index)] : [])];
}

/** The secret parts of every URL in a text. They may overlap. */
export function findSecretSpans(text: string): Span[] {
  const urls = [...text.matchAll(BARE_URL), ...text.matchAll(QUOTED_URL)];
  return urls.flatMap(({ 0: found, index }) => {
    const start = found.indexOf('://') + 3;
    return urlSecretSpans(found.slice(0, start) + found.slice(start).replace(CLOSING_PUNCTUATION, ''), index);
  });
}

/** Spans that touch share one mask, and a mask never shows a secret's length. */
export function maskSpans(text: string, spans: Span[]): string {
  let masked = '';
  let copiedTo = -1;
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    if (start === end) continue;
    if (start > copiedTo) masked += text.slice(Math.max(copiedTo, 0), start) + MASK;
    copiedTo = Math.max(copiedTo, end);
  }
  return masked + text.slice(Math.max(copiedTo, 0));
}

import { findUserInfo } from '../url-credentials.js';

export const MASK = '***';

export interface Span {
  start: number;
  end: number;
}

/** Ends at a space or at the next URL. Only a known scheme starts one, since `me://x` may be a user and a password. */
const BARE_URL = /:\/\/(?:(?!(?<=rt[sm]ps?|mqtts?|https?|wss?):\/\/)\S)+/gi;
/** Only quotes show where a URL with a space in its password ends. */
const QUOTED_URL = /(?<=(["'])[a-z]{1,16}):\/\/(?:\\.|(?!\1|:\/\/)[^\\\n])+(?=\1)/gi;
const CLOSING_PUNCTUATION = /["'`)>,.;:]{1,4}$/;

const ASSIGNED_NAME = /(?<![\w-])([\w-]+) *=/g;
const SECRET_NAME =
  /(?:password|passwd|passphrase|pwd|loginpas|token|secret|apikey|signature|(?:^|[_-])(?:pass|pw|key|auth|sig))$/i;
const QUERY_VALUE = /((?:[^\s&"']|["'](?![\s,)]|$))+)/dy;
const PROPERTY_VALUE = / *(?:"((?:\\.|[^"\\])*)"|'([^']*)'|((?:\\.|\S)+))/dy;

/** The password of `url`, as a span of a text in which the URL starts at `offset`. */
export function urlPasswordSpans(url: string, offset = 0): Span[] {
  const userInfo = findUserInfo(url);
  if (!userInfo || userInfo.passwordStart === null) return [];
  return [{ start: offset + userInfo.passwordStart, end: offset + userInfo.end }];
}

/** Values such as `?token=...` in a URL and `user-pw=...` in a GStreamer pipeline. */
function namedSecretSpans(text: string): Span[] {
  const spans: Span[] = [];
  for (const { 0: assignment, 1: name = '', index } of text.matchAll(ASSIGNED_NAME)) {
    if (!SECRET_NAME.test(name) || index < (spans.at(-1)?.end ?? 0)) continue;
    const value = /[?&;/]/.test(text.charAt(index - 1)) ? QUERY_VALUE : PROPERTY_VALUE;
    value.lastIndex = index + assignment.length;
    const found = value.exec(text)?.indices?.findLast((group) => group !== undefined);
    if (found) spans.push({ start: found[0], end: found[1] });
  }
  return spans;
}

/** The parts of a text that are secret by their position alone. They may overlap. */
export function findSecretSpans(text: string): Span[] {
  const urls = [...text.matchAll(BARE_URL), ...text.matchAll(QUOTED_URL)];
  const passwords = urls.flatMap((url) => urlPasswordSpans(url[0].replace(CLOSING_PUNCTUATION, ''), url.index));
  return [...passwords, ...namedSecretSpans(text)];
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

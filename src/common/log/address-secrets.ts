import { decodeIfEncoded, findUserInfo } from '../url-credentials.js';
import { pipelineSecretSpans } from './pipeline-secrets.js';
import { isCommonPathPart, maskSpans, type Span, urlSecretSpans } from './secret-spans.js';

// An address is a camera's source or the broker's URL.

const PIPELINE_START = 'gst://';
/** Masking these everywhere would garble ordinary messages, so they are masked only in quotes. */
const PLAIN_WORD = /^(?:[a-z]{1,7}|\d{1,5}|.{1,3})$/i;
const KEYS = /[a-z_-]{1,32}=/gi;
const DELIMITERS = /[\s"'\\/?&;:,=()@#!]+/;

function secretSpansIn(address: string): Span[] {
  const { length } = PIPELINE_START;
  if (address.slice(0, length).toLowerCase() === PIPELINE_START)
    return pipelineSecretSpans(address.slice(length), length);
  return /^[a-z][a-z\d+.-]*:\/\//i.test(address) ? urlSecretSpans(address) : [];
}

export function maskAddress(address: string): string {
  return maskSpans(address, secretSpansIn(address));
}

/**
 * Input for a hash that tells the streams of one recorder apart. It includes the plain path segments, which are names or
 * tokens too long to guess, and nothing from the places where people put a password.
 */
export function identityOf(address: string): string[] {
  return [maskAddress(address), ...(address.match(/(?<=\/)[\w.-]+(?=[/?\s"']|$)/g) ?? [])];
}

function encodingsOf(typed: string): string[] {
  const withoutPipelineEscapes = typed.replace(/\\(.)/g, '$1');
  return [typed, decodeIfEncoded(typed), withoutPipelineEscapes];
}

/**
 * What to mask in messages for text that may or may not be secret. A library can quote any piece of it, so each piece
 * counts. `publicNames` are published anyway, such as the camera's name that a stream's path often repeats.
 */
export function possibleSecretsIn(text: string, publicNames: string[]): string[] {
  return encodingsOf(text)
    .flatMap((encoding) => {
      const values = encoding.replace(KEYS, '&');
      return [encoding, ...values.split('&'), ...values.split(DELIMITERS)];
    })
    .filter((piece) => piece !== '' && !isCommonPathPart(piece) && !publicNames.some((name) => name.includes(piece)))
    .map((piece) => (PLAIN_WORD.test(piece) ? `"${piece}"` : piece));
}

/** What to mask in messages that may quote this address, or parts of it. */
export function secretsOfAddress(address: string, publicNames: string[] = []): string[] {
  const login = address.toLowerCase().startsWith(PIPELINE_START) ? null : findUserInfo(address);
  const password = login?.passwordStart ? encodingsOf(address.slice(login.passwordStart, login.end)) : [];
  const hidden = secretSpansIn(address).map(({ start, end }) => address.slice(start, end));
  return [...password, ...hidden.flatMap((part) => possibleSecretsIn(part, publicNames))];
}

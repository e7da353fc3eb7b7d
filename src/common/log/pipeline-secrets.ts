import { type Span, urlSecretSpans } from './secret-spans.js';

/** Properties and caps fields whose values are shown. For any other name, only `true` and `false` are shown. */
const SAFE_NAMES = new Set(
  `bitrate bl-output blocksize buffer-mode chroma-site clock-rate colorimetry device do-timestamp drop drop-on-latency
  encoding-name flip-method format framerate height host interlace-mode io-mode is-live latency leaky max-buffers
  max-rate max-size-buffers max-size-bytes max-size-time media method mjpeg name num-buffers pattern payload
  pixel-aspect-ratio port protocols sensor-id sensor-mode stream-format sync timeout width`.split(/\s+/),
);
const ADDRESS_NAMES = ['location', 'uri', 'proxy'];

const SEPARATOR = /[\s,]+/y;
const LINK = /!/y;
const MEDIA_TYPE = /["']?(?:video|image|audio|application|multipart)\/[\w.+-]+(?:\(memory:\w+\))?["']?(?=[\s,!]|$)/y;
const PROPERTY_NAME = /([a-z][\w:-]*)\s*=\s*/iy;
/** A quote that is never closed runs to the end. */
const WORD = /(?:"(?:\\.|[^"\\])*"?|'[^']*'?|\\.|\S)+/sy;
const CAPS_VALUE = /(?:\(\w+\)\s*)?(?:\{[^}]*\}|\[[^\]]*\]|[\w./:+-]+)["']?(?=[\s,!]|$)/y;
const ELEMENT_OR_PAD = /^[a-z][a-z\d_-]*(?:\.\w*)?$/;
const URL_START = /^[a-z][a-z\d+]*:\/\//i;

function valueSpans(name: string, typed: string, typedStart: number): Span[] {
  const isQuoted = /^(["']).*\1$/s.test(typed);
  const [value, start] = isQuoted ? [typed.slice(1, -1), typedStart + 1] : [typed, typedStart];
  if (name === 'caps' && /^\w+\//.test(value) && !value.includes('caps')) return pipelineSecretSpans(value, start);
  if (ADDRESS_NAMES.includes(name) && URL_START.test(value)) return urlSecretSpans(value, start);
  const isFile = name === 'location' && /^\.{0,2}\/[^?=]*$/.test(value);
  const isSafe = isFile || (SAFE_NAMES.has(name) && !/[=@]/.test(value)) || /^(?:true|false)$/i.test(value);
  return isSafe ? [] : [{ start, end: start + value.length }];
}

/**
 * All of a GStreamer pipeline but its elements, media types, property names, and the values known to be safe.
 * `offset` is added to every span.
 */
export function pipelineSecretSpans(pipeline: string, offset = 0): Span[] {
  const spans: Span[] = [];
  let index = 0;
  const read = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = index;
    const match = pattern.exec(pipeline);
    index += match?.[0].length ?? 0;
    return match;
  };

  let place: 'link' | 'element' | 'caps' = 'link';
  while (index < pipeline.length) {
    if (read(SEPARATOR)) continue;
    if (read(LINK)) {
      place = 'link';
    } else if (place === 'link' && read(MEDIA_TYPE)) {
      place = 'caps';
    } else {
      const name = read(PROPERTY_NAME)?.[1];
      const start = offset + index;
      const word: string = ((place === 'caps' && read(CAPS_VALUE)) || read(WORD))?.[0] ?? '';
      if (name !== undefined) spans.push(...valueSpans(name, word, start));
      else if (place === 'link' && URL_START.test(word)) spans.push(...urlSecretSpans(word, start));
      // A stray word is most often the rest of a value that lacks its quotes.
      else if (place !== 'link' || !ELEMENT_OR_PAD.test(word)) spans.push({ start, end: start + word.length });
      if (place === 'link') place = 'element';
    }
  }
  return spans;
}

import { fileURLToPath } from 'node:url';
import { UserError } from '../common/errors.js';
import { type Credentials, hasValidHost, splitCredentials } from '../common/url-credentials.js';

export type Source =
  | ({ kind: 'rtsp' } & Credentials)
  | ({ kind: 'http' } & Credentials)
  | { kind: 'csi'; sensorId: number }
  | { kind: 'usb'; device: string }
  | { kind: 'file'; path: string }
  | { kind: 'test' }
  | { kind: 'gst'; pipeline: string };

/** No reason quotes the source, which may hold a password. */
function refuse(reason: string): never {
  throw new UserError('bad_config', reason);
}

function parseUrl(kind: 'rtsp' | 'http', url: string): Source {
  const credentials = splitCredentials(url);
  if (!hasValidHost(credentials.url) || /\s/.test(credentials.url)) {
    refuse(`the host, port or path is malformed; write ${kind}://USER:PASSWORD@HOST:PORT/PATH, with %20 for a space`);
  }
  return { kind, ...credentials };
}

function pathOfFileUrl(url: string): string {
  try {
    return fileURLToPath(url);
  } catch {
    return refuse('a file URL needs three slashes and an encoded path, as in file:///videos/a.mp4; or write the path');
  }
}

function parsePath(path: string): Source {
  return /^\/dev\/(?:video|v4l\/)/.test(path) ? { kind: 'usb', device: path } : { kind: 'file', path };
}

/** Taken for a file, a mistyped URL would fail much later, with its password in the message. */
function refuseIfNotMeantAsPath(source: string): void {
  if (/^[./~]/.test(source)) return;
  if (source === '')
    refuse('is empty; write an RTSP or HTTP URL, csi://0, /dev/video0, a file, test:// or gst://PIPELINE');
  if (/^\d{1,2}$/.test(source)) refuse(`is a bare number; write /dev/video${source} or csi://${source}`);
  if (source.includes(' ! ')) refuse('looks like a GStreamer pipeline; put gst:// in front of it');
  const lacksScheme = /^[\w.-]+:\d+\/|\?\w+=/.test(source);
  if (
    lacksScheme ||
    /^(?:rtsps?|https?|csi|gst|test|file)(?::|\/\/)|:\/\/|^[^/:]*:.*@|^\d+(?:\.\d+){3}(?:[:/]|$)/i.test(source)
  ) {
    refuse('looks like a mistyped URL; start it with a scheme such as rtsp://, or with ./ if it is a file');
  }
}

/** Tells what kind of camera a source names, without looking at the disk. Throws a UserError if it names none. */
export function parseSource(source: string): Source {
  const [, typedScheme, rest = ''] = /^([a-z][a-z0-9+.-]{0,15}):\/\/(.*)$/is.exec(source) ?? [];
  const scheme = typedScheme?.toLowerCase();
  switch (scheme) {
    case undefined:
      refuseIfNotMeantAsPath(source);
      return parsePath(source);
    case 'rtsp':
    case 'rtsps':
      return parseUrl('rtsp', `${scheme}://${rest}`);
    case 'http':
    case 'https':
      return parseUrl('http', `${scheme}://${rest}`);
    case 'csi':
      if (!/^\d{1,2}\/?$/.test(rest)) refuse("csi:// takes the sensor's number, as in csi://0");
      return { kind: 'csi', sensorId: Number.parseInt(rest, 10) };
    case 'file':
      return parsePath(pathOfFileUrl(source));
    case 'test':
      if (rest !== '') refuse('test:// takes nothing after it; set its size and rate with width, height and fps');
      return { kind: 'test' };
    case 'gst':
      if (rest.trim() === '') refuse('gst:// needs a pipeline after it, as in gst://videotestsrc is-live=true');
      return { kind: 'gst', pipeline: rest.trim() };
    default:
      return refuse(
        `${scheme}:// is not a kind of source; use rtsp://, http://, csi://0, /dev/video0, a file or test://, ` +
          'or read it through a pipeline, as in gst://uridecodebin uri=URL',
      );
  }
}

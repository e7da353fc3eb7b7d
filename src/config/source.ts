import { fileURLToPath } from 'node:url';
import { type Credentials, hasValidHost, splitCredentials } from '../common/url-credentials.js';
import { reject } from './faults.js';

export type Source =
  | ({ kind: 'rtsp' } & Credentials)
  | ({ kind: 'http' } & Credentials)
  | { kind: 'csi'; sensorId: number }
  | { kind: 'usb'; device: string }
  | { kind: 'file'; path: string }
  | { kind: 'test' }
  | { kind: 'gst'; pipeline: string };

function parseUrl(kind: 'rtsp' | 'http', url: string): Source {
  const credentials = splitCredentials(url);
  if (!hasValidHost(credentials.url) || /\s/.test(credentials.url)) {
    reject('the host, port or path is malformed', `write ${kind}://USER:PASSWORD@HOST:PORT/PATH, with %20 for a space`);
  }
  return { kind, ...credentials };
}

function pathOfFileUrl(url: string): string {
  try {
    return fileURLToPath(url);
  } catch {
    return reject(
      'a file URL needs three slashes and an encoded path',
      'write file:///videos/a.mp4, or the plain path',
    );
  }
}

function parsePath(path: string): Source {
  return /^\/dev\/(?:video|v4l\/)/.test(path) ? { kind: 'usb', device: path } : { kind: 'file', path };
}

/** If it were treated as a file, a mistyped URL would fail much later, with its password in the message. */
function rejectMistypedSource(source: string): void {
  if (/^[./~]/.test(source)) return;
  if (source === '')
    reject('is empty', 'write an RTSP or HTTP URL, csi://0, /dev/video0, a file, test:// or gst://PIPELINE');
  if (/^\d{1,2}$/.test(source)) reject('is a bare number', `write /dev/video${source} or csi://${source}`);
  if (source.includes(' ! ')) reject('looks like a GStreamer pipeline', 'put gst:// in front of it');
  const lacksScheme = /^[\w.-]+:\d+\/|\?\w+=/.test(source);
  if (
    lacksScheme ||
    /^(?:rtsps?|https?|csi|gst|test|file)(?::|\/\/)|:\/\/|^[^/:]*:.*@|^\d+(?:\.\d+){3}(?:[:/]|$)/i.test(source)
  ) {
    reject('looks like a mistyped URL', 'start it with a scheme such as rtsp://, or with ./ if it is a file');
  }
}

/** Parses a camera's source without reading the disk. Errors never quote it, because it may hold a password. */
export function parseSource(source: string): Source {
  const [, typedScheme, rest = ''] = /^([a-z][a-z0-9+.-]{0,15}):\/\/(.*)$/is.exec(source) ?? [];
  const scheme = typedScheme?.toLowerCase();
  switch (scheme) {
    case undefined:
      rejectMistypedSource(source);
      return parsePath(source);
    case 'rtsp':
    case 'rtsps':
      return parseUrl('rtsp', `${scheme}://${rest}`);
    case 'http':
    case 'https':
      return parseUrl('http', `${scheme}://${rest}`);
    case 'csi':
      if (!/^\d{1,2}\/?$/.test(rest)) reject("csi:// takes the sensor's number, as in csi://0");
      return { kind: 'csi', sensorId: Number.parseInt(rest, 10) };
    case 'file':
      return parsePath(pathOfFileUrl(source));
    case 'test':
      if (rest !== '') reject('test:// takes nothing after it', 'set its size and rate with width, height and fps');
      return { kind: 'test' };
    case 'gst':
      if (rest.trim() === '') reject('gst:// needs a pipeline after it, as in gst://videotestsrc is-live=true');
      return { kind: 'gst', pipeline: rest.trim() };
    default:
      return reject(
        `${scheme}:// is not a supported source`,
        'use rtsp://, http://, csi://0, /dev/video0, a file or test://, ' +
          'or read it through a pipeline, as in gst://uridecodebin uri=URL',
      );
  }
}

import t from 'tap';
import { parseSource } from '../../dist/config/source.js';
import { refusalOf } from './config-files.js';

t.test('each kind of source', async (t) => {
  const rtsp = { kind: 'rtsp', url: 'rtsp://camera/a', username: 'me' };
  const cases = {
    'RTSP://me:p@#@camera/a': { ...rtsp, password: 'p@#' },
    'rtsp://me:%41@camera/a': { ...rtsp, password: 'A', rawPassword: '%41' },
    'HTTPS://me:pw@camera/a.jpg': { kind: 'http', url: 'https://camera/a.jpg', username: 'me', password: 'pw' },
    'rtsps://[::1]:322': { kind: 'rtsp', url: 'rtsps://[::1]:322', username: null, password: null },
    'csi://1': { kind: 'csi', sensorId: 1 },
    '/dev/video0': { kind: 'usb', device: '/dev/video0' },
    '/dev/v4l/by-id/usb-a-video-index0': { kind: 'usb', device: '/dev/v4l/by-id/usb-a-video-index0' },
    '/clips/a ! b:1@2.mp4': { kind: 'file', path: '/clips/a ! b:1@2.mp4' },
    'clip 12:30.mp4': { kind: 'file', path: 'clip 12:30.mp4' },
    'test.mp4': { kind: 'file', path: 'test.mp4' },
    'file:///clips/a%20b.mp4': { kind: 'file', path: '/clips/a b.mp4' },
    'test://': { kind: 'test' },
    'gst://videotestsrc !\n queue': { kind: 'gst', pipeline: 'videotestsrc !\n queue' },
  };
  for (const [source, parsed] of Object.entries(cases)) t.strictSame(parseSource(source), parsed, source);
});

t.test('an invalid source is refused with its fix', async (t) => {
  const cases = {
    'srt://camera/video': 'gst://uridecodebin',
    'rtsp://': 'malformed',
    'rtsp://me:secret': 'malformed',
    'rtsp://camera:70000/a': 'malformed',
    'rtsp://camera/a b': '%20',
    'rtsp:/me:secret@camera': 'mistyped URL',
    'me:secret@camera/a': 'mistyped URL',
    '10.0.0.5:554/live': 'mistyped URL',
    'videotestsrc ! queue': 'put gst:// in front',
    0: '/dev/video0',
    'csi://left': 'csi://0',
    'file://clip.mp4': 'three slashes',
    'test://640x480': 'width, height and fps',
    'gst:// ': 'needs a pipeline',
    '': 'is empty',
  };
  for (const [source, fix] of Object.entries(cases)) t.match(refusalOf(() => parseSource(source)).message, fix, source);
});

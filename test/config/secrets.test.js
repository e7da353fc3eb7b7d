import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { Redactor } from '../../dist/common/log/redactor.js';
import { defaultSettings } from '../../dist/config/load.js';
import { maskSettings, secretsOf } from '../../dist/config/secrets.js';
import { fingerprintsOf } from '../../dist/outputs/status-socket/protocol.js';
import { scratchFolder } from '../support/cli.js';

function settingsWith(source, rest = {}) {
  return defaultSettings({ env: {}, overrides: { cameras: { front_door: { source } }, ...rest } });
}

function shown(source) {
  return maskSettings(settingsWith(source)).cameras.front_door.source;
}

function redact(settings, text) {
  const redactor = new Redactor();
  redactor.add(secretsOf(settings));
  return redactor.redact(text);
}

t.test('what is not known to be safe is masked in a source, and in a message that quotes it', async (t) => {
  // Each is a source, what stands for its X, and pieces that a library may quote alone.
  const cases = [
    ['rtsp://X@camera/live', 'me:p@ss #1', ['p@ss #1', 'p%40ss%20%231']],
    ['rtsp://X@camera/live', 'me:p%40ss', ['p@ss']],
    ['rtsp://X@camera/live', 'T0kenAsUser', []],
    ['rtsps://10.0.0.1:7441/X', 'aB3dE5gH7jK9mN1p?enableSrtp', ['aB3dE5gH7jK9mN1p']],
    ['rtsp://camera/live?channel=1&X', 'unheard_of=s3%21cr', ['s3!cr']],
    ['rtsp://camera/live?X', 'password=first1&second2&channel=1', ['first1', 'second2']],
    ['rtsp://camera/X', 'user=me&pwd=abc1', ['abc1']],
    ['rtsp://camera/live/X', '123456', []],
    ['rtsp://X', 'base64/T0ken@camera/live', ['T0ken']],
    ['gst://rtspsrc user-pw=X ! decodebin', 'a&b!c1', []],
    ['gst://rtspsrc user-pw = "X" ! decodebin', 'a \\"b ! c1', ['a "b ! c1']],
    ['gst://rtspsrc location=rtsp://X@camera/live ! decodebin', 'me:p@ss', []],
    ['gst://rtspsrc location="rtsp://X@camera/live" latency=0 ! decodebin', 'me:two words', []],
    ['gst://souphttpsrc location="http://camera/video?X" ! decodebin', 'k=abc1', ['abc1']],
    ['gst://souphttpsrc extra-headers="X" ! jpegdec', 'h,Authorization=(string)\\"Bearer e.y-J0\\"', ['e.y-J0']],
    ['gst://souphttpsrc cookies=X ! jpegdec', 'session=abc123', ['abc123']],
    ['gst://udpsrc port=5000 ! application/x-srtp,media=video,srtp-key=X ! srtpdec', '(buffer)00ff11', ['00ff11']],
    ['gst://udpsrc caps="application/x-srtp, srtp-key=X" ! srtpdec', '(buffer)00ff11', ['00ff11']],
    ['gst://srtsrc uri=srt://10.0.0.5:7001?X ! tsdemux', 'passphrase=K3y+word', ['K3y+word']],
    ['gst://rtmp://10.0.0.5/live/X ! decodebin', 'streamK3y', []],
    ['gst://rtspsrc user-pw=X', '"never closed1 ! decodebin', ['closed1']],
  ];
  for (const [shape, typed, pieces] of cases) {
    const source = shape.replace('X', typed);
    t.equal(shown(source), shape.replace('X', '***'));
    for (const piece of [typed, ...pieces])
      t.equal(redact(settingsWith(source), `no ${piece} here`), 'no *** here', piece);
  }
  const unquoted = 'gst://rtspsrc user-pw=my secret ! decodebin';
  t.equal(shown(unquoted), 'gst://rtspsrc user-pw=*** *** ! decodebin');
  t.equal(redact(settingsWith(unquoted), 'no element "secret"'), 'no element ***');
});

t.test('a token is never shown, wherever it is put', async (t) => {
  const token = fc.stringMatching(/^[A-Za-z0-9]{8,20}$/).map((text) => `Q${text}7`);
  const filler = fc.string({ unit: fc.constantFrom(...'/?&;=@:#%,.-_a1', 'live', 'channel=1'), maxLength: 6 });
  const shape = fc.constantFrom(
    'rtsp://10.0.0.5/X',
    'rtsp://me:X@10.0.0.5/live',
    'gst://rtspsrc location=rtsp://10.0.0.5/X ! decodebin',
    'gst://souphttpsrc odd="X" ! decodebin',
    'gst://souphttpsrc odd=X ! decodebin',
  );
  const property = fc.property(shape, filler, token, filler, (where, before, secret, after) => {
    const settings = settingsWith('test://');
    settings.cameras.front_door.source = where.replace('X', before + secret + after);
    assert.ok(!JSON.stringify(maskSettings(settings)).includes(secret));
    assert.ok(!redact(settings, `cannot open ${settings.cameras.front_door.source}`).includes(secret));
    assert.ok(!redact(settings, `cannot use ${before}${secret}${after}`).includes(secret));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }));
});

t.test('every key that the schema marks is masked, in a copy', async (t) => {
  const file = join(scratchFolder(t), 'password');
  writeFileSync(file, '\uFEFFin a file\r\n');
  const settings = settingsWith('test://', {
    cameras: { a: { source: 'rtsp://camera/live', username: 'camT0ken', password: 'cam key', password_file: file } },
    mqtt: { url: 'mqtt://urlT0ken@broker', username: 'userT0ken', password: 'in key' },
    clocks: { hooks: { after_lock: ['curl', 'https://chat.example/hookT0ken'] } },
  });
  const masked = maskSettings(settings);
  t.hasStrict(masked.cameras.a, { username: '***', password: '***', password_file: file });
  t.hasStrict(masked.mqtt, { url: 'mqtt://***@broker', username: '***', password: '***', password_file: null });
  t.strictSame(masked.clocks.hooks.after_lock, ['curl', '***']);
  t.equal(settings.mqtt.password, 'in key');
  for (const secret of ['camT0ken', 'cam key', 'in a file', 'urlT0ken', 'userT0ken', 'in key', 'hookT0ken']) {
    t.equal(redact(settings, secret), '***', secret);
  }
});

t.test('the usual sources stay as they are', async (t) => {
  const sources = [
    'rtsp://camera:554/Streaming/Channels/101',
    'rtsp://10.0.0.5/h264Preview_01_main',
    'rtsp://camera/axis-media/media.amp?videocodec=h264',
    '/clips/a.mp4',
    'csi://0',
    'gst://filesrc location=/clips/a.mp4 ! qtdemux name=d ! decodebin',
    'gst://nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM), width=(int)1280,framerate=30/1 ! nvvidconv',
    "gst://v4l2src device=/dev/video0 ! 'video/x-raw, format={NV12, I420}' ! appsink drop=true",
  ];
  for (const source of sources) {
    const settings = settingsWith(source);
    t.strictSame(secretsOf(settings), [], source);
    t.strictSame(maskSettings(settings), settings);
  }
});

t.test('names and plain words in an address do not garble messages', async (t) => {
  const text =
    'camera front_door is streaming; the broker refused the user name or password on steadyframe/dock-3/status';
  const mqtt = { url: 'mqtt://user@broker', username: 'dock-3' };
  for (const path of ['front_door', 'status/streaming?user=name&password=hunter2']) {
    t.equal(redact(settingsWith(`rtsp://recorder/${path}`, { device_id: 'dock-3', mqtt }), text), text);
  }
});

t.test('a fingerprint tells the streams of a recorder apart, and tells nothing of a password', async (t) => {
  const of = (source) => fingerprintsOf(settingsWith(source)).cameras.front_door;
  t.not(of('rtsp://recorder/garden'), of('rtsp://recorder/garage'));
  t.equal(of('rtsp://me:one@recorder/garden?pin=1111'), of('rtsp://me:two@recorder/garden?pin=2222'));
});

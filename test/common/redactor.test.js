import fc from 'fast-check';
import t from 'tap';
import { Redactor } from '../../dist/common/log/redactor.js';

function redact(text, ...secrets) {
  const redactor = new Redactor();
  redactor.add(secrets);
  return redactor.redact(text);
}

t.test('of a URL that it was never told, only the safe parts are shown', async (t) => {
  const shapes = [
    'could not open rtsp://X@camera/live.',
    'tried (mqtt://me:X@10.0.0.5:1883), then mqtts://you:X@broker.example',
    'Not Found (404), URL: http://10.0.0.5/video?X, Redirect to: https://cdn.example/X',
  ];
  for (const shape of shapes)
    t.equal(redact(shape.replaceAll('X', 'p@s#s/1')), shape.replace(/(\w+:)?X(?=@)|X/g, '***'));
});

t.test('text without secrets is left alone', async (t) => {
  const texts = [
    '',
    'rtsp://camera:554/cam/realmonitor?channel=1&subtype=0 is lost; write to me@example.com',
    'write rtsp://USER:PASSWORD@HOST:PORT/PATH, mqtt://HOST:1883 or csi://0; use rtsp://, test:// or gst://PIPELINE',
    'at main (file:///opt/steadyframe/dist/cli/main.js:1:2)',
    'fetching https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx',
    'the live page is at http://[::1]:8710/',
    'video/x-raw, format=NV12, bypass=1, monkey=2',
  ];
  for (const text of texts) t.equal(redact(text, '', 'hunter2'), text);
});

t.test('a known secret is masked in any spelling', async (t) => {
  for (const spelling of ['p@ss"é', 'p%40ss%22%C3%A9', 'p@ss%22%c3%a9', 'p@ss\\"é']) {
    t.equal(redact(`a${spelling}z`, 'p@ss"é'), 'a***z', spelling);
  }
});

t.test('secrets that overlap leave nothing of each other', async (t) => {
  t.equal(redact('<secret-longer>', 'secret', 'secret-longer'), '<***>');
  t.equal(redact('<abcdefghi>', 'abcdef', 'defghi'), '<***>');
  t.equal(redact('<abababab>', 'ababab'), '<***>');
});

t.test('a short secret is not given away by masks all over the line', async (t) => {
  t.equal(redact('camera 1 at 10.0.0.1 has a fault', 'a', '1'), 'camera 1 at 10.0.0.1 has a fault');
  t.equal(redact('me:a@camera, password: a, password "a"', 'a'), 'me:***@camera, password: ***, password "***"');
  t.equal(redact('passed 1 pass, me%3Apass%40', 'pass'), 'passed 1 ***, me%3A***%40');
});

t.test('no known secret survives, raw or encoded', async (t) => {
  const secret = fc.string({ unit: 'grapheme', minLength: 6 });
  const isScrubbed = (typed, before, after) =>
    [typed, encodeURIComponent(typed), encodeURI(typed)].every(
      (form) => !redact(before + form + after, typed).includes(form),
    );
  t.doesNotThrow(() => fc.assert(fc.property(secret, fc.string(), fc.string(), isScrubbed), { seed: 1, numRuns: 300 }));
});

t.test("a URL's password is masked whatever it holds, and only once", async (t) => {
  const password = fc.string({ unit: fc.constantFrom(...'@#%:/?&"\\41aZ'), minLength: 1 });
  const isMasked = (typed) => {
    const masked = redact(`opening rtsp://me:${typed}@10.0.0.5/live failed`);
    return masked === 'opening rtsp://***@10.0.0.5/live failed' && redact(masked) === masked;
  };
  t.doesNotThrow(() => fc.assert(fc.property(password, isMasked), { seed: 1, numRuns: 1000 }));
});

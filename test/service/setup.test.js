import { chmodSync, readFileSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { parse } from 'yaml';
import { adoptConfig } from '../../dist/cli/installer/adopt-config.js';
import { editConfig } from '../../dist/cli/installer/edit-config.js';
import { subscriptionFor } from '../../dist/cli/installer/subscription.js';
import { defaultSettings } from '../../dist/config/load.js';
import { writeIn } from '../install/machine.js';
import { scratchFolder } from '../support/cli.js';

const CAMERA = 'cameras: { gate: { source: test:// } }\n';
const READABLE_BY_ALL = '/etc/passwd';

function site(t, files = {}) {
  const folder = scratchFolder(t);
  writeIn(folder, files);
  const adopt = (config) => {
    writeIn(folder, { 'site.yaml': config });
    return adoptConfig(join(folder, 'site.yaml'), { home: folder, filesFolder: '/files', serviceGid: null });
  };
  return { folder, adopt };
}

t.test('an edit changes one word, whatever it holds', async (t) => {
  const config = (word) => `# note\nmodel:\n  path: ${word} # why\ncameras: { 7: { source: ${word} } }\n`;
  const keys = [
    ['model', 'path'],
    ['cameras', '7', 'source'],
  ];
  const property = fc.property(fc.string({ unit: 'grapheme' }), (text) => {
    const edits = keys.map((key) => ({ key, text }));
    const edited = editConfig(config("'old'"), edits);
    return edited === config(JSON.stringify(text)) && parse(edited).cameras[7].source === text;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  t.equal(editConfig('a: >-\n  old\nb: 1\n', [{ key: ['a'], text: 'new' }]), 'a: "new"\nb: 1\n');
});

t.test('files that the service could not read are copied, and the others named in full', async (t) => {
  const { folder, adopt } = site(t, { 'my clip.mp4': 'clip', 'keys/password': 'secret', 'real.onnx': 'weights' });
  symlinkSync('real.onnx', join(folder, 'model.onnx'));
  const { config, copies } = await adopt(`
model: { path: model.onnx, labels: ${relative(folder, READABLE_BY_ALL)} }
cameras:
  one: &camera { source: &clip my clip.mp4 }
  two: { source: *clip }
  three: { <<: *camera }
  usb: { source: /dev/video0 }
mqtt: { username: me, password_file: ~/keys/password }
clocks: { hooks: { after_lock: [${relative(folder, '/usr/bin/env')}, ./as-typed] } }
`);
  const { model, cameras, mqtt, clocks } = parse(config);
  const contentOf = (place) => readFileSync(copies.find(({ to }) => to === place).from, 'utf8');
  const places = [model.path, cameras.one.source, cameras.two.source, mqtt.password_file];
  t.strictSame(places.map(contentOf), ['weights', 'clip', 'clip', 'secret']);
  t.match(model, { path: /^\/files\/\w{12}\/model.onnx$/, labels: READABLE_BY_ALL });
  t.equal(cameras.usb.source, '/dev/video0');
  t.strictSame(clocks.hooks.after_lock, ['/usr/bin/env', './as-typed']);
  t.equal(copies.length, 3);
  t.strictSame(await adopt(CAMERA), { config: CAMERA, copies: [] });
});

t.test('a token file is copied to where the service can read it, unless it could not be used', async (t) => {
  const { folder, adopt } = site(t, { token: 'long-enough-for-a-token', weak: 'secret' });
  const http = (file) => `${CAMERA}http: { listen: '0.0.0.0:8710', token_file: ${file} }`;
  const { config, copies } = await adopt(http('token'));
  t.strictSame(copies, [{ from: join(folder, 'token'), to: parse(config).http.token_file }]);
  await t.rejects(adopt(http('weak')), { message: /^http.token_file: .* fewer than/, code: 'bad_config' });
});

t.test('what could not work under the units is refused, with the fix', async (t) => {
  const { folder, adopt } = site(t, { 'fan.sh': '', 'clips/a': '' });
  chmodSync(join(folder, 'fan.sh'), 0o777);
  const refusals = {
    'model: { path: gone.onnx }': /^model.path: there is no file/,
    'model: { path: clips }': /move it to \/srv/,
    'state_dir: state': /^state_dir: the service can write only/,
    'clocks: { hooks: { after_lock: [./gone.sh] } }': /there is no program/,
    'clocks: { hooks: { after_lock: [./fan.sh] } }': /others can write .*fan.sh/,
  };
  for (const [config, message] of Object.entries(refusals))
    await t.rejects(adopt(CAMERA + config), { message, code: 'bad_config' });
});

t.test('the suggested command fits the broker, is safe in a shell, and holds no password', async (t) => {
  const of = (mqtt) => {
    const settings = defaultSettings({ env: {} });
    return subscriptionFor({ device_id: 'dock', mqtt: { ...settings.mqtt, ...mqtt } });
  };
  t.has(of({ url: 'mqtts://o%27hara:secret@[::1]', topic_prefix: '$(site)' }), {
    localPort: null,
    command: "mosquitto_sub -v -h ::1 -p 8883 -u 'o'\\''hara' -P PASSWORD --capath /etc/ssl/certs -t '$(site)/dock/#'",
  });
  const urls = ['mqtt://localhost', 'mqtt://127.0.0.1:1999', 'mqtt://broker.example', 'ws://localhost:9001'];
  t.strictSame(
    urls.map((url) => of({ url }).localPort),
    ['1883', '1999', null, null],
  );
});

import t from 'tap';
import { defaultSettings } from '../../dist/config/load.js';
import { maskSettings, secretsOf } from '../../dist/config/secrets.js';

function settingsWith(source, mqtt = {}) {
  return defaultSettings({ env: {}, overrides: { cameras: { a: { source } }, mqtt } });
}

t.test("secrets in a camera's source are found and masked", async (t) => {
  const cases = [
    ['rtsp://me:X@camera/a', 'p@ss #1', ['p%40ss%20%231']],
    ['rtsp://me:X@camera/a', 'p%40ss', ['p@ss']],
    ['rtsp://camera/a?user=me&password=X&channel=1', 's3%21', ['s3!']],
    ['rtsp://camera/user=me&pwd=X', 'abc', []],
    ['rtsp://camera/a?access_token=X', 'e.y-J', []],
    ['gst://rtspsrc user-id=me user-pw=X ! decodebin', 'a&b', []],
    ['gst://rtspsrc user-pw = "X" ! decodebin', 'a \\"b', ['a "b']],
    ['gst://rtspsrc location=rtsp://me:X@camera/a ! decodebin', 'p@ss', []],
    ['gst://rtspsrc location="rtsp://me:X@camera/a" ! decodebin', 'two words', []],
    ['gst://souphttpsrc location="http://camera/a?token=X" ! decodebin', 'abc', []],
  ];
  for (const [shape, typed, otherForms] of cases) {
    const settings = settingsWith(shape.replace('X', typed));
    const missed = [typed, ...otherForms].filter((form) => !secretsOf(settings).includes(form));
    t.strictSame(missed, [], shape);
    t.equal(maskSettings(settings).cameras.a.source, shape.replace('X', '***'));
  }
});

t.test("the broker's passwords are found and masked, in a copy", async (t) => {
  const settings = settingsWith('test://', { url: 'mqtt://me:in#url@broker', password: 'in key' });
  t.strictSame(secretsOf(settings), ['in#url', 'in%23url', 'in key', 'in%20key']);
  const mqtt = { ...settings.mqtt, url: 'mqtt://me:***@broker', password: '***' };
  t.strictSame(maskSettings(settings), { ...settings, mqtt });
  t.equal(settings.mqtt.password, 'in key');
});

t.test('settings without secrets stay as they are', async (t) => {
  for (const source of ['rtsp://me@camera:554/a?channel=1', '/clips/a.mp4', 'gst://x264enc key-int-max=5 ! queue']) {
    const settings = settingsWith(source);
    t.strictSame(secretsOf(settings), [], source);
    t.strictSame(maskSettings(settings), settings);
  }
});

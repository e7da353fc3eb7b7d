import fc from 'fast-check';
import t from 'tap';
import { splitCredentials } from '../../dist/common/url-credentials.js';

t.test('a URL without credentials is left alone, whatever follows its host', async (t) => {
  const urls = [
    'rtsp://camera',
    'rtsp://camera/live@main',
    'rtsp://camera:554/live@2x.sdp',
    'rtsp://10.0.0.5:7447/a:b@c.example/d',
    'rtsp://camera.example:7447/a@b',
    'rtsp://camera:7447/live?mail=me@example.com',
    'mqtt://[::1]:1883/a@b',
    'not a URL: me@example.com',
  ];
  for (const url of urls) t.strictSame(splitCredentials(url), { url, username: null, password: null }, url);
});

t.test('raw passwords', async (t) => {
  const passwords = [
    'p@ss',
    '#1',
    '12#34',
    '100%',
    '%zz%41',
    'a:b',
    'a/b',
    '/a',
    '12/ab',
    'a?b',
    '@',
    'p@s/s',
    'a b',
    '',
  ];
  for (const rest of ['camera', 'camera/live', '10.0.0.5:554/live@main', 'camera.example/a?mail=me@example.com']) {
    for (const password of [...passwords, '100%00', '%ff']) {
      const url = `rtsp://admin:${password}@${rest}`;
      t.strictSame(splitCredentials(url), { url: `rtsp://${rest}`, username: 'admin', password }, url);
    }
  }
});

t.test('an encoded password is decoded, and kept as typed too', async (t) => {
  t.strictSame(splitCredentials('rtsp://me%40home:p%40ss%C3%A9@camera/'), {
    url: 'rtsp://camera/',
    username: 'me@home',
    password: 'p@ssé',
    rawPassword: 'p%40ss%C3%A9',
  });
  t.equal(splitCredentials('rtsp://me:%2541@camera/').password, '%41');
});

t.test('user names', async (t) => {
  t.strictSame(splitCredentials('mqtt://me@broker'), { url: 'mqtt://broker', username: 'me', password: null });
  t.hasStrict(splitCredentials('mqtt://me@example.com:pw@broker'), { username: 'me@example.com', password: 'pw' });
});

const HOSTS = ['10.0.0.5', 'camera.example:8554', '[fe80::1]:554', 'camera.example', 'camera'];
const place = fc.tuple(fc.constantFrom(...HOSTS), fc.constantFrom('', '/', '/live/1?channel=1')).map((p) => p.join(''));

t.test('any percent-encoded password comes back', async (t) => {
  const comesBack = (password, rest) => {
    const split = splitCredentials(`rtsp://admin:${encodeURIComponent(password)}@${rest}`);
    return split.password === password && split.url === `rtsp://${rest}`;
  };
  t.doesNotThrow(() => fc.assert(fc.property(fc.string({ unit: 'grapheme' }), place, comesBack), { seed: 1 }));
});

t.test('a raw password comes back in one of its two readings', async (t) => {
  const password = fc.string({ unit: fc.constantFrom(...'@#%:/? 41aZ') });
  const comesBack = (typed, rest) => {
    // A password that itself holds @host:port/ is told apart only from a numeric address.
    fc.pre(!/@\w+:\d+[/?]/.test(typed) || !rest.startsWith('camera'));
    const split = splitCredentials(`rtsp://admin:${typed}@${rest}`);
    return (split.rawPassword ?? split.password) === typed && split.url === `rtsp://${rest}`;
  };
  t.doesNotThrow(() => fc.assert(fc.property(password, place, comesBack), { seed: 1, numRuns: 2000 }));
});

import t from 'tap';
import { ReconnectPolicy } from '../../../dist/outputs/mqtt/reconnect.js';

function setUp(random = 1) {
  const lines = [];
  const keep = (line) => lines.push(line);
  return { lines, policy: new ReconnectPolicy('mqtt://broker', { warn: keep, info: keep, debug() {} }, () => random) };
}

t.test('delays double up to a ceiling, with jitter, and start again after a connection', async (t) => {
  const { policy } = setUp();
  const delaysMs = Array.from({ length: 2000 }, () => policy.failed('unreachable'));
  t.strictSame(delaysMs.slice(0, 7), [250, 500, 1000, 2000, 4000, 8000, 8000]);
  t.equal(delaysMs.at(-1), 8000);
  policy.connected();
  t.equal(policy.lost(60_000, 'closed'), 250);
  t.equal(setUp(0).policy.failed('unreachable'), 125);
});

t.test('each error is logged once per outage', async (t) => {
  const { policy, lines } = setUp();
  for (const reason of ['unreachable', 'refused', 'unreachable', 'refused']) policy.failed(reason);
  policy.connected();
  policy.failed('unreachable');
  t.match(lines, [/unreachable/, /refused/, /^connected/, /unreachable/]);
  t.equal(lines.length, 4);
});

t.test('a connection that keeps being dropped backs off and stops logging', async (t) => {
  const { policy, lines } = setUp();
  const delaysMs = Array.from({ length: 50 }, () => {
    policy.connected();
    return policy.lost(100, 'closed');
  });
  t.equal(delaysMs.at(-1), 8000);
  t.equal(lines.length, 6);
  t.match(lines.at(-1), 'same device_id');
});

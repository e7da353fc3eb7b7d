import t from 'tap';
import { ReconnectPolicy } from '../../../dist/outputs/mqtt/reconnect.js';

function setUp(random = 1) {
  const lines = [];
  const keep = (line) => lines.push(line);
  return { lines, retries: new ReconnectPolicy('mqtt://broker', { warn: keep, info: keep, debug() {} }, () => random) };
}

t.test('delays double up to a ceiling, with jitter, and start again after a connection', async (t) => {
  const { retries } = setUp();
  const delaysMs = Array.from({ length: 2000 }, () => retries.failed('away'));
  t.strictSame(delaysMs.slice(0, 7), [250, 500, 1000, 2000, 4000, 8000, 8000]);
  t.equal(delaysMs.at(-1), 8000);
  retries.connected();
  t.equal(retries.lost(60_000, 'closed'), 250);
  t.equal(setUp(0).retries.failed('away'), 125);
});

t.test('each fault is logged once in an outage', async (t) => {
  const { retries, lines } = setUp();
  for (const reason of ['away', 'refused', 'away', 'refused']) retries.failed(reason);
  retries.connected();
  retries.failed('away');
  t.match(lines, [/away/, /refused/, /^connected/, /away/]);
  t.equal(lines.length, 4);
});

t.test('a connection that keeps being dropped backs off and goes quiet', async (t) => {
  const { retries, lines } = setUp();
  const delaysMs = Array.from({ length: 50 }, () => {
    retries.connected();
    return retries.lost(100, 'closed');
  });
  t.equal(delaysMs.at(-1), 8000);
  t.equal(lines.length, 6);
  t.match(lines.at(-1), 'same device_id');
});

import t from 'tap';
import { boundedSender } from '../../dist/vision/process/sender.js';

const result = (snapshots = []) => ({ type: 'result', snapshots });
const heartbeat = () => ({ type: 'heartbeat', loop: { resultsDropped: 1 } });

/** A daemon that reads only when told to. */
function slowDaemon() {
  const unread = [];
  const send = boundedSender((message, onSent) => unread.push({ message, onSent }));
  const flood = (make) => Array.from({ length: 1000 }, () => send(make()));
  return { unread, send, flood, readOne: () => unread.shift().onSent() };
}

t.test('while results are dropped, the heartbeat still brings their count', async (t) => {
  const { unread, send, flood, readOne } = slowDaemon();
  flood(result);
  t.equal(unread.length, 256);
  readOne();
  flood(result);
  flood(() => ({ type: 'log' }));
  send(heartbeat());
  t.strictSame(unread.at(-1).message, { type: 'heartbeat', loop: { resultsDropped: 1 + 2000 - 257 } });
});

t.test('a daemon that reads nothing is sent only state changes, and results that a snapshot waits for', async (t) => {
  const { unread, send, flood } = slowDaemon();
  flood(heartbeat);
  t.equal(unread.length, 512);
  for (const message of [result(), { type: 'log' }, result([7]), { type: 'camera' }]) send(message);
  t.strictSame(
    unread.slice(512).map(({ message }) => message),
    [result([7]), { type: 'camera' }],
  );
});

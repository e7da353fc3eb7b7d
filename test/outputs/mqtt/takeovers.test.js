import t from 'tap';
import { STABLE_CONNECTION_MS, TakeoverDetector } from '../../../dist/outputs/mqtt/takeovers.js';

function afterConnections(...endings) {
  const takeovers = new TakeoverDetector();
  for (const [index, ending] of endings.entries()) {
    if (ending !== 'never opened') takeovers.opened(index * 1000);
    takeovers.closed(ending === 'never opened' ? null : ending, index * 1000 + 500);
  }
  return takeovers;
}

t.test('three brief connections suggest a duplicate id, and a stable one clears that', async (t) => {
  t.equal(afterConnections(null, null).suspected(3000), null);
  const takeovers = afterConnections(null, { code: 'ECONNRESET' }, { code: 142 });
  takeovers.opened(3000);
  t.strictSame(takeovers.suspected(2999 + STABLE_CONNECTION_MS), 3);
  t.equal(takeovers.suspected(3000 + STABLE_CONNECTION_MS), null);
  takeovers.closed(null, 4000 + STABLE_CONNECTION_MS);
  t.equal(takeovers.suspected(4000 + STABLE_CONNECTION_MS), null, 'and a later loss starts from nothing');
});

t.test('a broker that restarts, a poor link and another stated reason do not', async (t) => {
  for (const other of ['never opened', new Error('Keepalive timeout'), { code: 139 }]) {
    t.equal(afterConnections(null, null, other, null, null).suspected(5000), null);
  }
});

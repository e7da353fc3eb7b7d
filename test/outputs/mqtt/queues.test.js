import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { TokenBucket } from '../../../dist/common/token-bucket.js';
import { MAX_WAITING_REPLIES, ReplyQueue } from '../../../dist/outputs/mqtt/reply-queue.js';
import { RetainedTopics } from '../../../dist/outputs/mqtt/retained-topics.js';

const SEEDED = { seed: 1883, numRuns: 200 };
const WINDOW = 3;

/** A connection with a small window, whose acknowledgements and outages the test decides. */
class ScriptedSender {
  connected = true;
  inFlight = [];
  delivered = [];

  sendAcknowledged(message) {
    if (!this.connected || this.inFlight.length >= WINDOW) return false;
    this.inFlight.push(message);
    return true;
  }

  acknowledge() {
    for (const message of this.inFlight.splice(0, 1)) {
      this.delivered.push(message);
      message.onSettled?.(true);
    }
  }

  cut() {
    this.connected = false;
    for (const message of this.inFlight.splice(0)) message.onSettled?.(false);
  }
}

const stepsWith = (additions) =>
  fc.array(fc.oneof(additions, fc.constantFrom('acknowledge', 'acknowledge', 'cut', 'connect')), { size: 'medium' });

function drain(sender, queue) {
  const before = sender.delivered.length;
  while (sender.inFlight.length > 0) {
    sender.acknowledge();
    queue.flush();
  }
  return sender.delivered.length - before;
}

t.test('every reply is delivered in order or counted, and the queue is bounded', async (t) => {
  const property = fc.property(stepsWith(fc.integer({ min: 1, max: 200 })), (steps) => {
    const sender = new ScriptedSender();
    const queue = new ReplyQueue(sender);
    let added = 0;
    for (const step of steps) {
      if (step === 'connect') sender.connected = true;
      else if (typeof step === 'string') sender[step]();
      else for (let index = 0; index < step; index++) queue.add('replies/x', String(added++));
      queue.flush();
    }
    assert.ok(drain(sender, queue) <= MAX_WAITING_REPLIES + WINDOW);
    assert.equal(sender.delivered.length + queue.dropped, added);
    const order = sender.delivered.map(({ payload }) => Number(payload));
    assert.ok(order.every((value, index) => index === 0 || value > order[index - 1]));
  });
  t.doesNotThrow(() => fc.assert(property, SEEDED));
});

t.test(
  'a broker that loses its retained messages at each outage still ends with the latest of every retained topic',
  async (t) => {
    const property = fc.property(stepsWith(fc.nat(7)), (steps) => {
      const sender = new ScriptedSender();
      const topics = new RetainedTopics(sender);
      const latest = new Map();
      for (const [index, step] of [...steps, 'connect'].entries()) {
        if (typeof step === 'number') {
          topics.set(`topic${step}`, String(index));
          latest.set(`topic${step}`, String(index));
        } else if (step !== 'connect') {
          sender[step]();
          topics.flush();
        } else if (!sender.connected) {
          Object.assign(sender, { connected: true, delivered: [] });
          topics.resendAll();
        }
      }
      assert.ok(drain(sender, topics) <= latest.size + WINDOW);
      assert.deepEqual(new Map(sender.delivered.map(({ topic, payload }) => [topic, payload])), latest);
    });
    t.doesNotThrow(() => fc.assert(property, SEEDED));
  },
);

t.test('a token bucket allows at most its burst plus its rate, and never refuses a slower caller', async (t) => {
  const property = fc.property(fc.array(fc.nat(250), { size: 'large' }), (gapsMs) => {
    const bucket = new TokenBucket(5);
    const takenMs = [];
    let nowMs = 0;
    for (const gapMs of gapsMs) {
      nowMs += gapMs;
      if (bucket.take(nowMs)) takenMs.push(nowMs);
      else assert.ok(gapMs < 200);
      const lastTwoSeconds = takenMs.slice(-20).filter((atMs) => atMs >= nowMs - 2000);
      assert.ok(lastTwoSeconds.length <= 15);
    }
  });
  t.doesNotThrow(() => fc.assert(property, SEEDED));
});

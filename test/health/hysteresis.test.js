import fc from 'fast-check';
import t from 'tap';
import { ActiveFindings } from '../../dist/health/active-findings.js';
import { settled } from './simulation.js';

const candidate = (cause, camera = null) => ({ cause, camera, values: {}, evidence: '', remedy: '' });

t.test('latency that hovers at the threshold is raised once', async (t) => {
  const simulation = settled('jetson').set({ networkMs: 8.2 }).run(10);
  simulation.run(600, (second) => simulation.set({ networkMs: second % 20 < 10 ? 7.2 : 8.2 }));
  t.same(
    simulation.events.map(({ type }) => type),
    ['finding_raised'],
  );
});

t.test('throttling that flickers is one finding', async (t) => {
  const simulation = settled('jetson');
  simulation.run(600, (second) => simulation.set({ throttled: second % 6 < 2, tempC: 98.5 }));
  t.same(simulation.raised(), ['thermal_throttle']);
});

t.test('one throttled second raises nothing', async (t) => {
  t.same(settled('jetson').set({ throttled: true }).run(1).set({ throttled: false }).run(30).events, []);
});

t.test('a fault that keeps returning stays active, and clears normally again after a quiet period', async (t) => {
  const simulation = settled('jetson');
  simulation.run(3600, (second) => simulation.set({ locked: second % 40 >= 10 }));
  t.ok(simulation.raised().length <= 5, `90 episodes gave ${simulation.raised().length} findings`);
  t.same(simulation.run(60).activeCauses(), []);
  simulation.run(700).set({ locked: false }).run(10).set({ locked: true });
  t.same(simulation.activeCauses(), ['clocks_unlocked']);
  t.same(simulation.run(8).activeCauses(), []);
});

t.test('since is when the candidate first appeared, and follows a clock that is set', async (t) => {
  let epochMs = 0;
  const findings = new ActiveFindings(() => epochMs);
  const update = (nowMs, dateMs) => {
    epochMs = dateMs;
    findings.update([candidate('overload')], nowMs);
    return findings.list()[0]?.since;
  };
  t.equal(update(0, 10_000), undefined);
  t.equal(update(2000, 12_003), '1970-01-01T00:00:10.000Z');
  t.equal(update(60_000, Date.UTC(2027, 0, 1, 0, 1)), '2027-01-01T00:00:00.000Z');
});

t.test('facts are raised at once, and measurements only if they persist', async (t) => {
  const facts = ['events_refused', 'events_dropped', 'zero_copy_failed', 'camera_blind', 'storage', 'config_refused'];
  const candidates = [...facts, 'overload', 'thermal_throttle', 'unexplained'].map((cause) => candidate(cause));
  const findings = new ActiveFindings();
  const raisedAt = (nowMs) => findings.update(candidates, nowMs).map(({ finding }) => finding.cause);
  t.strictSame([0, 2000, 4000].map(raisedAt), [facts, ['overload', 'thermal_throttle'], ['unexplained']]);
});

t.test('for any history, raising and clearing alternate, and add up to the active findings', async (t) => {
  const all = [
    candidate('overload'),
    candidate('unexplained'),
    candidate('camera_lost', 'a'),
    candidate('camera_lost', 'b'),
  ];
  const keyOf = ({ cause, camera }) => `${cause} ${camera}`;
  const history = fc.array(fc.tuple(fc.subarray(all), fc.integer({ min: 0, max: 5000 })), {
    maxLength: 80,
    size: 'max',
  });
  const holds = (steps) => {
    const findings = new ActiveFindings();
    const open = new Set();
    let nowMs = 0;
    return steps.every(([candidates, stepMs]) => {
      nowMs += stepMs;
      const alternates = findings
        .update(candidates, nowMs)
        .every(({ type, finding }) =>
          type === 'finding_cleared'
            ? open.delete(keyOf(finding))
            : !open.has(keyOf(finding)) && open.add(keyOf(finding)),
        );
      return alternates && [...open].sort().join() === findings.list().map(keyOf).sort().join();
    });
  };
  t.doesNotThrow(() => fc.assert(fc.property(history, holds), { seed: 4 }));
});

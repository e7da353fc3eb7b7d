import t from 'tap';
import { settled } from './simulation.js';

const guardOf = (simulation) => simulation.guard.health();
const fpsOf = (simulation, camera = 'gate') => simulation.cameras.get(camera).health().fps;

/** The different states that the guard passes through. */
function states(simulation, seconds) {
  const seen = new Set();
  simulation.run(seconds, () =>
    seen.add(`${guardOf(simulation).wake_suspended ? 'no wake' : 'wake'} ${guardOf(simulation).rate_pct}`),
  );
  return [...seen];
}

t.test('it steps down near the throttle point, holds while warm, and steps back up', async (t) => {
  const simulation = settled('jetson', { rates: { gate: 40 } });
  t.same(states(simulation.set({ tempC: 93 }), 100), ['wake 100']);
  t.same(states(simulation.set({ tempC: 95 }), 100), [
    'wake 100',
    'no wake 100',
    'no wake 75',
    'no wake 50',
    'no wake 25',
  ]);
  t.same(guardOf(simulation), { enabled: true, active: true, rate_pct: 25, wake_suspended: true, headroom_c: 4 });
  t.equal(fpsOf(simulation), 10);
  t.same(states(simulation.set({ tempC: 91 }), 300), ['no wake 25']);
  t.same(states(simulation.set({ tempC: 88 }), 100), [
    'no wake 25',
    'no wake 50',
    'no wake 75',
    'no wake 100',
    'wake 100',
  ]);
  t.equal(fpsOf(simulation), 40);
  t.same(simulation.limits, { suspendWake: false, minIntervalsMs: [] });
  t.same(simulation.raised(), []);
  t.equal(simulation.logged.length, 8);
});

/** A board that would settle at 110 °C under its full load, and takes a minute to follow a change. */
function peakOfHotHour(thermal_guard) {
  const simulation = settled('jetson', {
    now: { networkMs: 20 },
    rates: { gate: 30 },
    config: { latency: { thermal_guard } },
  });
  let peakC = 0;
  simulation.run(3600, () => {
    const tempC = simulation.now.tempC + (65 + 1.5 * fpsOf(simulation) - simulation.now.tempC) / 60;
    simulation.set({ tempC, throttled: tempC >= 99 });
    peakC = Math.max(peakC, tempC);
  });
  return { peakC, simulation };
}

t.test('it keeps a board from throttling that otherwise would', async (t) => {
  const guarded = peakOfHotHour(true);
  t.ok(guarded.peakC < 99, `it peaked at ${guarded.peakC}`);
  t.same(guarded.simulation.raised(), []);
  const { simulation } = peakOfHotHour(false);
  t.same(simulation.raised(), ['thermal_throttle']);
  t.match(guardOf(simulation), { enabled: false, active: false, rate_pct: 100 });
  t.equal(fpsOf(simulation), 30);
});

t.test("the limits are fractions of each camera's actual rate", async (t) => {
  const cameras = { capped: { max_fps: 8 }, door: { mode: 'trigger' } };
  const simulation = settled('jetson', { rates: { capped: 30, slow: 2, door: 1 }, config: { cameras } });
  simulation.set({ tempC: 96 }).run(60);
  t.same(simulation.limits.minIntervalsMs, [
    ['capped', 500],
    ['slow', 1000],
  ]);

  const overloaded = settled('jetson', { now: { networkMs: 48 }, rates: { gate: 100 } })
    .set({ tempC: 96 })
    .run(60);
  t.ok(Math.abs(fpsOf(overloaded) - 5) < 0.5, `${fpsOf(overloaded)} is a quarter of the 20 that it managed`);
});

t.test('a camera that drops out keeps its limit', async (t) => {
  const simulation = settled('jetson', { rates: { gate: 20 } })
    .set({ tempC: 96 })
    .run(60);
  simulation.lose('gate');
  t.same(simulation.run(30).limits.minIntervalsMs, [['gate', 200]]);
});

t.test('with no wake-ups to suspend, the first step lowers the rate', async (t) => {
  const simulation = settled('jetson', { vision: { wake: { mode: 'off' } } });
  t.equal(guardOf(simulation.set({ tempC: 96 }).run(5)).rate_pct, 75);
  t.notOk(guardOf(simulation.set({ tempC: 60 }).run(17)).active);
});

t.test('one hot reading does nothing, and a failed sensor releases the guard', async (t) => {
  const simulation = settled('jetson').set({ tempC: 98 }).run(1);
  t.same(states(simulation.set({ tempC: 60 }), 30), ['wake 100']);
  t.ok(guardOf(simulation.set({ tempC: 98 }).run(60)).active);
  t.match(guardOf(simulation.set({ tempC: null }).run(70)), { active: false, headroom_c: null });
});

t.test('the cost of the missing wake-ups raises no finding', async (t) => {
  const simulation = settled('discrete').set({ tempC: 84 });
  simulation.run(200, (second) =>
    simulation.set({ tempC: second < 80 ? 84 : 60, networkMs: simulation.limits.suspendWake ? 3 : 1 }),
  );
  t.same(simulation.raised(), []);
  t.notOk(guardOf(simulation).active);
});
